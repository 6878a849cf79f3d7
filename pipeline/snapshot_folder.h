#pragma once

#include "cluster/job/request.h"
#include "pipeline/request.h"

namespace cswbuild::pipeline {

/// The first folder for a job's snapshots that the workers can see and the user can write in. It tries the one that
/// earlier jobs used, the user's data folder, one beside the venv, the volumes for venvs, and the job's own mounts. If
/// none serves, the error says why of each.
fs::path choose_snapshot_folder(const cluster::JobRequest& job, const VenvRequest& venv, const fs::path& earlier);

/// Why snapshots cannot be written in a folder. Empty if they can.
std::string fault_of_snapshot_folder(const fs::path& folder, const VenvRequest& venv);

}  // namespace cswbuild::pipeline
