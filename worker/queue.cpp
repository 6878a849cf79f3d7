#include "worker/queue.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/finding.h"
#include "support/fs/file.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::worker {
namespace {

constexpr auto ended_states = std::to_array<std::string_view>({"BF", "CA", "CD", "DL", "F", "NF", "OOM", "PR", "TO"});
constexpr auto started_states = std::to_array<std::string_view>({"CG", "R", "RS", "S", "SI", "SO", "ST"});

/// Runs one of Slurm's programs without the user's variables that would narrow its answer or send it elsewhere.
std::string ask_slurm(const Command& question) {
  if (!find_program(question.front())) {
    throw Error(Failure::unfinished, fmt::format("`{}` is not on `PATH`", question.front()));
  }
  Command command{"env", "--unset=SLURM_CLUSTERS"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const std::string_view variable = *entry; variable.starts_with("SQUEUE_")) {
      command.push_back(fmt::format("--unset={}", variable.substr(0, variable.find('='))));
    }
  }
  append(command, question);
  const Process::Result result = run(command);
  if (result.status != 0) {
    const auto said = lines(trim(result.errors));
    throw Error(Failure::unfinished,
                said.empty() ? fmt::format("`{}` failed", question.front()) : std::string(said.back()));
  }
  return result.output;
}

std::string own_cluster() {
  const std::string settings = ask_slurm({"scontrol", "show", "config"});
  for (const std::string_view line : lines(settings)) {
    if (const auto words = split(line, " ="); words.size() == 2 && words[0] == "ClusterName") {
      return std::string(words[1]);
    }
  }
  return {};
}

}  // namespace

bool has_slurm_in_its_environment() {
  const auto program = find_program("squeue");
  return environment_variable("SLURM_JOB_ID") || environment_variable("SLURM_CONF") ||
         environment_variable("SLURM_CLUSTERS") ||
         (program && program->parent_path() != "/usr/bin" && program->parent_path() != "/bin");
}

bool is_slurm_configured() { return stat_path("/etc/slurm/slurm.conf") || stat_path("/run/slurm/conf/slurm.conf"); }

std::vector<SlurmJob> list_own_jobs(std::set<std::string> other_clusters) {
  Command question{"squeue",           "--noheader", "--all", "--states=all", fmt::format("--user={}", ::getuid()),
                   "--format=%A %t %k"};
  std::vector<SlurmJob> jobs = parse_queue(ask_slurm(question));
  for (const char* variable : {"SLURM_CLUSTERS", "SBATCH_CLUSTERS"}) {
    const std::string named = environment_variable(variable).value_or("");
    std::ranges::for_each(split(named, ","), [&](std::string_view name) { other_clusters.emplace(name); });
  }
  // Only a site with an accounting database answers for a cluster by name, even for its own.
  if (!other_clusters.empty()) {
    other_clusters.erase(own_cluster());
  }
  if (!other_clusters.empty()) {
    question.push_back(fmt::format("--clusters={}", fmt::join(other_clusters, ",")));
    append(jobs, parse_queue(ask_slurm(question)));
  }
  return jobs;
}

std::vector<SlurmJob> parse_queue(std::string_view listing) {
  std::vector<SlurmJob> jobs;
  for (const std::string_view line : lines(listing)) {
    const auto words = split(line, " ");
    if (words.size() >= 2 && parse_unsigned(words[0]) && std::ranges::count(ended_states, words[1]) == 0) {
      jobs.push_back({std::string(words[0]), std::ranges::count(started_states, words[1]) > 0,
                      std::string(words.size() > 2 ? line.substr(words[2].data() - line.data()) : "")});
    }
  }
  return jobs;
}

}  // namespace cswbuild::worker
