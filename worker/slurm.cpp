#include "worker/slurm.h"

#include <algorithm>

#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::worker {
namespace {

Command slurm_request(const std::string& program, const Allocation& allocation) {
  Command words{program, "--job-name=cswbuild", "--nodes=1", "--ntasks=1"};
  if (allocation.whole_node) {
    words.emplace_back("--exclusive");
  }
  if (allocation.avoided_node) {
    words.push_back("--exclude=" + *allocation.avoided_node);
  }
  return words;
}

}  // namespace

bool can_allocate() { return !environment_variable("SLURM_JOB_ID") && find_program("srun"); }

Command under_srun(const Allocation& allocation, const Command& command) {
  Command words = slurm_request("srun", allocation);
  // With `--disable-status`, the first Ctrl-C reaches the task.
  words.emplace_back("--disable-status");
  if (allocation.terminal) {
    words.emplace_back("--pty");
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
