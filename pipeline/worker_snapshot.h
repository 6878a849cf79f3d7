#pragma once

#include "pipeline/worker_image.h"

namespace cswbuild::pipeline {

// A snapshot is run as on a cluster: it is mounted in a container that has only a Python, and put on that Python's
// path.

/// Gives `container` the snapshot, and holds that for this process unless it is a dry run.
void use_snapshot(const registry::Location& snapshot, const CommandRun& run, bool dry_run, worker::Container& container,
                  Findings& findings);

/// What to build the container's image from, if no base is named.
struct BarePython {
  fs::path venv;                       ///< An empty one, in `folder`, of this machine's Python of the right version.
  std::vector<std::string> libraries;  ///< Those that every worker must have, as far as this machine does.
};

BarePython bare_python_for(const registry::Location& snapshot, const fs::path& folder);

}  // namespace cswbuild::pipeline
