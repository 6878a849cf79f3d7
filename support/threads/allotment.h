#pragma once

#include <optional>

#include "support/error.h"

namespace cswbuild::inline support {

/// The tightest CPU quota, rounded up to whole cores, of this process's cgroups (v1 or v2) and their ancestors.
/// `proc` and `sys` are looked for in `root`.
std::optional<unsigned> cgroup_cores(const fs::path& root = "/");

/// The cores that Slurm has allocated to this task, or else to its job on this node.
std::optional<unsigned> slurm_cores();

/// How many workers at once `ulimit -n` and `ulimit -u` leave room for. At least one.
unsigned most_workers();

}  // namespace cswbuild::inline support
