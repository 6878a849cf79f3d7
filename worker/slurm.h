#pragma once

#include <optional>
#include <string>

#include "support/process.h"

namespace cswbuild::worker {

/// What to ask of Slurm, for one task on one node.
struct Allocation {
  bool whole_node = true;
  bool all_memory = false;                  ///< A whole node comes with only the default.
  std::optional<std::string> avoided_node;  ///< The one that holds the Cerebras system.
  std::string comment;                      ///< Names the image, so that no prune removes it while the job waits.
  bool terminal = false;                    ///< Whether the task is to get one.
};

/// Whether this machine has Slurm, and this process is in no job yet.
bool can_allocate();

/// Whether one of the variables that `program`, which is `srun` or `sbatch`, reads asks for an amount of memory.
bool has_memory_variable(const std::string& program);

/// The site's limit on the memory of a job of `program`'s, such as "MaxMemPerCPU=200". Under one, a job that asks for
/// `all_memory` may be refused or wait for ever, and `--test-only` does not tell.
std::optional<std::string> memory_limit(const std::string& program);

/// The same, from what `scontrol` shows. `partitions` is a list with commas, or empty for the default one.
std::optional<std::string> parse_memory_limit(std::string_view settings, const std::string& partitions);

/// What runs `command` on a node, and waits for it. A whole node's CPUs are all the task's.
Command under_srun(const Allocation& allocation, const Command& command);

/// What submits `command` as a batch job. The output goes to `<log_stem>_<job id>.out`.
Command under_sbatch(const Allocation& allocation, const Command& command, const std::string& log_stem);

}  // namespace cswbuild::worker
