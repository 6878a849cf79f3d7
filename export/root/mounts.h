#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/entry.h"

namespace cswbuild::exports {

/// Entries, divided into those that must be written and those that this machine has already.
struct MountPlan {
  Entries written;                             ///< Sorted. Each mount point is among them, and is empty.
  std::map<std::string, std::string> mounted;  ///< For each absolute path, the folder or file to mount there.
};

/// A runtime takes longer for each mount than for the one before.
constexpr std::size_t most_root_mounts = 300;

/// Finds the folders among `sorted` that hold just what one folder of this machine holds, apart from `__pycache__`, and
/// the large files. It mounts those that would take the longest to write. No mount is at, above or beneath a path in
/// `reserved`, where the runtime has mounts of its own.
MountPlan plan_mounts(Entries sorted, const std::vector<std::string>& reserved, unsigned jobs);

}  // namespace cswbuild::exports
