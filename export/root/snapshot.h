#pragma once

#include "imagebuild/draft.h"

namespace cswbuild::exports {

/// A snapshot and its part as the workers see them, in a `dir:` output with a made-up path.
struct SnapshotInRoot {
  Entries entries;
  std::map<std::string, Entries> placed;  ///< For each place where a job mounts an addition, what is seen from there.
  std::vector<std::string> python_paths;
  std::string python;  ///< The program that starts a worker.
};

/// The paths of `placed` entries are relative to their place.
SnapshotInRoot lay_out_snapshot(const imagebuild::Draft& draft, const scanner::Environment& environment,
                                Workspace& workspace);

}  // namespace cswbuild::exports
