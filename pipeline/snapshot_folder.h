#pragma once

#include "pipeline/observer.h"
#include "pipeline/request.h"

namespace cswbuild::pipeline {

// Where the snapshots of a job go if its settings name no registry and no folder.

/// The folder that earlier jobs used, if it can still be written in.
std::optional<fs::path> earlier_snapshot_folder(const VenvRequest& venv);

/// The first folder that the user can write in and that the job's workers will see. It tries `preferred` or else that
/// of earlier jobs, then the user's data folder, one beside the venv, the volumes for venvs, and the job's own mounts.
/// Later jobs will use it too, and the observer hears of one that is new. If there is none, the error says what was
/// tried.
fs::path choose_snapshot_folder(const cluster::JobRequest& job, const VenvRequest& venv,
                                const std::optional<fs::path>& preferred, Observer& observer);

}  // namespace cswbuild::pipeline
