#pragma once

#include "cli/commands.h"
#include "cluster/job/request.h"

namespace cswbuild::cli {

/// Checks the job's Python paths, then builds and publishes the venv, or takes the image that the settings name.
/// `settings` name the venv.
cluster::Delivery run_prestep(const cluster::JobRequest& job, const Settings& settings, const Call& call);

/// For a job that has its packages already: reports what its further Python paths hide.
void check_further_paths(const cluster::JobRequest& job, const Settings& settings, const Call& call);

/// What can be refused from the settings alone, before the client is asked anything.
void require_destination(const Settings& settings);

}  // namespace cswbuild::cli
