#pragma once

#include <optional>
#include <string>

#include "cli/commands/commands.h"
#include "cluster/site/site.h"
#include "worker/runtime.h"
#include "worker/slurm.h"

namespace cswbuild::cli {

/// Where a command runs as the workers would run it. Neither part has a terminal until the caller says so.
struct Worker {
  worker::Container container;
  std::optional<worker::Allocation> allocation;  ///< Unset without Slurm, under `--no-slurm`, and inside a job.
  cluster::AdminDefaults site;                   ///< `DEF_NODES` and so on: the admin defaults over the site's script.
  std::optional<registry::Location> built;       ///< The history's name for its image, if that was built just now.
};

/// Finds the runtime and the site's values, and builds the venv's image unless `image` names one or `dry-run` is set.
/// It reads the options of `Group::launch`, `Group::worker` and a build; findings go to the call's report.
Worker ready_worker(const Call& call);

/// Has a whole node come with all its memory, unless the user's variables or Slurm's limits say otherwise. `program` is
/// `srun` or `sbatch`. A dry run does not ask Slurm.
void settle_memory(const std::string& program, const Call& call, worker::Allocation& allocation);

/// `command` in the worker's container, under `srun` if the worker has an allocation.
Command on_worker(const Worker& worker, const Command& command);

}  // namespace cswbuild::cli
