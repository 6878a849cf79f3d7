#pragma once

#include <string>
#include <vector>

#include "scanner/environment.h"
#include "support/finding.h"

namespace cswbuild::cluster {

/// The folders that a job's workers can see, and those that go on their `sys.path`.
struct Mounts {
  std::vector<std::string> mount_dirs;
  std::vector<std::string> python_paths;
};

/// An error for each Python path that does not exist, or that lies under no mount.
Findings check_python_paths(const Mounts& mounts);

/// A warning for each package of `environment` that the workers would import from one of `python_paths` instead.
Findings find_shadowed_packages(const std::vector<std::string>& python_paths, const scanner::Environment& environment);

}  // namespace cswbuild::cluster
