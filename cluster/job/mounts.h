#pragma once

#include <string>
#include <vector>

#include "scanner/environment.h"
#include "support/finding.h"

namespace cswbuild::cluster {

/// Empty where the path leads nowhere.
std::string behind_links(const std::string& path);

/// Whether `path` is one of `mount_dirs` or lies under one, once the links in both are followed.
bool is_mounted(const std::string& path, const std::vector<std::string>& mount_dirs);

/// A warning if a job's script imports modules that lie beside it, under none of the folders that workers have.
Findings check_own_modules(const fs::path& script, const std::vector<std::string>& reached);

/// An error for each Python path that does not exist, or that lies under no mount.
Findings check_python_paths(const std::vector<std::string>& python_paths, const std::vector<std::string>& mount_dirs);

/// A job's Python paths, against the packages that its workers get.
struct PathVerdict {
  std::vector<std::string> bundled;  ///< The import roots that ship, with no link in them, in the job or not.
  std::vector<std::string> staying;  ///< The job's paths that are none of those.
  Findings findings;                 ///< A note for each that gives way, and a warning for each package that is hidden.
};

/// `shipped` names the distributions of `environment` that the workers get. Without `give_way`, only the
/// `included` folders do.
PathVerdict judge_python_paths(const std::vector<std::string>& python_paths, const scanner::Environment& environment,
                               const std::vector<std::string>& shipped, const std::vector<std::string>& included,
                               bool give_way, Memo& memo);

}  // namespace cswbuild::cluster
