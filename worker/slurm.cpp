#include "worker/slurm.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::worker {
namespace {

Command slurm_request(const std::string& program, const Allocation& allocation) {
  Command words{program, "--job-name=cswbuild", "--nodes=1", "--ntasks=1"};
  if (allocation.whole_node) {
    words.emplace_back("--exclusive");
  }
  if (allocation.all_memory) {
    words.emplace_back("--mem=0");
  }
  if (!allocation.comment.empty()) {
    words.push_back("--comment=" + allocation.comment);
  }
  if (allocation.avoided_node) {
    words.push_back("--exclude=" + *allocation.avoided_node);
  }
  return words;
}

std::string variable_prefix(const std::string& program) { return program == "sbatch" ? "SBATCH_" : "SLURM_"; }

std::string shown_by_scontrol(const std::string& entity) {
  return find_program("scontrol") ? run({"scontrol", "--oneliner", "show", entity}).output : "";
}

/// "MaxMemPerCPU=200", if a line of `scontrol`'s has such a limit.
std::optional<std::string> memory_limit_in(std::string_view line) {
  const std::vector<std::string_view> words = split(line, " =");
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (words[i - 1].starts_with("MaxMemPer") && parse_unsigned(words[i]).value_or(0) > 0) {
      return fmt::format("{}={}", words[i - 1], words[i]);
    }
  }
  return std::nullopt;
}

/// `named` is a list with commas, or empty for the default partition.
bool is_asked_partition(std::string_view line, const std::string& named) {
  const auto has_name = [&](std::string_view name) { return line.starts_with(fmt::format("PartitionName={} ", name)); };
  return named.empty() ? contains(line, " Default=YES") : std::ranges::any_of(split(named, ","), has_name);
}

void add_step_options(const Allocation& allocation, Command& words) {
  // With `--disable-status`, the first Ctrl-C reaches the task.
  words.emplace_back("--disable-status");
  if (allocation.terminal) {
    words.emplace_back("--pty");
  }
}

}  // namespace

bool can_allocate() { return !environment_variable("SLURM_JOB_ID") && find_program("srun"); }

bool has_memory_variable(const std::string& program) {
  const std::string prefix = variable_prefix(program) + "MEM_PER_";
  return std::ranges::any_of(std::array{"NODE", "CPU", "GPU"},
                             [&](const char* unit) { return environment_variable(prefix + unit).has_value(); });
}

std::optional<std::string> memory_limit(const std::string& program) {
  return parse_memory_limit(shown_by_scontrol("partition") + shown_by_scontrol("config"),
                            environment_variable(variable_prefix(program) + "PARTITION").value_or(""));
}

std::optional<std::string> parse_memory_limit(std::string_view settings, const std::string& partitions) {
  for (const std::string_view line : lines(settings)) {
    if (auto limit = memory_limit_in(line);
        limit && (line.starts_with("MaxMemPer") || is_asked_partition(line, partitions))) {
      return limit;
    }
  }
  return std::nullopt;
}

Command under_srun(const Allocation& allocation, const Command& command) {
  Command words = slurm_request("srun", allocation);
  add_step_options(allocation, words);
  if (allocation.whole_node) {
    // `--exclusive` implies `--exact`, which holds this step to one CPU, so it starts another that has them all.
    // `salloc` would pass on no signals, and read other variables. Before 20.11 there is no `--overlap` to give.
    words.insert(words.end(), {"env", "SLURM_OVERLAP=1", "srun", "--cpu-bind=none"});
    add_step_options(allocation, words);
  }
  // srun takes a lone colon, wherever it stands, for the start of another job.
  if (std::ranges::count(command, ":") > 0) {
    words.insert(words.end(), {"/bin/sh", "-c", "exec " + shell_line(command)});
  } else {
    words.insert(words.end(), command.begin(), command.end());
  }
  return words;
}

Command under_sbatch(const Allocation& allocation, const Command& command, const std::string& log_stem) {
  Command words = slurm_request("sbatch", allocation);
  words.push_back("--output=" + log_stem + "_%j.out");
  words.push_back("--wrap=exec " + shell_line(command));
  return words;
}

}  // namespace cswbuild::worker
