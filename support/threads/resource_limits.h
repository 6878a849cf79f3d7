#pragma once

#include <cstdint>
#include <optional>

#include "support/error.h"

namespace cswbuild::inline support {

/// The tightest CPU quota, rounded up to whole cores, of this process's cgroups (v1 or v2) and their ancestors.
/// `proc` and `sys` are looked for in `root`.
std::optional<unsigned> cgroup_cores(const fs::path& root = "/");

/// The cores that Slurm has allocated to this task, or else to its job on this node.
std::optional<unsigned> slurm_cores();

/// The lower of `ulimit -v` and `ulimit -d`, in bytes. Both count what is only reserved, such as a thread's stack.
std::optional<std::uint64_t> memory_limit();

/// Gives the system the pages that were freed. glibc would keep each for the thread that took it.
void release_freed_memory();

/// How many workers at once the limits on descriptors, processes and memory leave room for. At least one.
unsigned most_workers();

}  // namespace cswbuild::inline support
