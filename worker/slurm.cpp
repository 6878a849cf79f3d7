#include "worker/slurm.h"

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
  if (allocation.avoided_node) {
    words.push_back("--exclude=" + *allocation.avoided_node);
  }
  return words;
}

bool would_run(const std::string& program, const Allocation& allocation) {
  Command words = slurm_request(program, allocation);
  words.insert(words.end(), {"--test-only", program == "sbatch" ? "--wrap=true" : "true"});
  return run(words).status == 0;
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
  const std::string prefix = program == "sbatch" ? "SBATCH_MEM_PER_" : "SLURM_MEM_PER_";
  return std::ranges::any_of(std::array{"NODE", "CPU", "GPU"},
                             [&](const char* unit) { return environment_variable(prefix + unit).has_value(); });
}

bool refuses_all_memory(const std::string& program, Allocation allocation) {
  allocation.all_memory = true;
  if (would_run(program, allocation)) {
    return false;
  }
  allocation.all_memory = false;
  return would_run(program, allocation);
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
