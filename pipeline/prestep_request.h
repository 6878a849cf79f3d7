#pragma once

#include "pipeline/request.h"

namespace cswbuild::pipeline {

/// How a job's packages are to reach its workers.
struct PrestepRequest {
  BuildRequest build;                     ///< It has no output if there is an `image`.
  std::optional<Endpoint> image;          ///< To be run in place of a build.
  bool has_base = false;                  ///< Whether anybody chose the base.
  std::optional<Tried<Endpoint>> cbcore;  ///< The site's, for a client whose workers must derive from it.
  std::vector<std::string> mount_dirs;    ///< These two are what the site gives every job.
  std::vector<std::string> python_paths;
  std::optional<fs::path> script;             ///< The job's.
  std::optional<RehearsalRequest> rehearsal;  ///< How the job's own loader is rehearsed. Unset if it is not.
  bool is_cpu_only_by_default = false;        ///< These two say which of the build's options the user has not chosen.
  bool inherits_by_default = false;
  bool keep_venv_mount = false;
  bool quiet = false;
};

}  // namespace cswbuild::pipeline
