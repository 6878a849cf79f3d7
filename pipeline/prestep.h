#pragma once

#include "cluster/job/adapter.h"
#include "pipeline/observer.h"
#include "pipeline/prestep_request.h"

namespace cswbuild::pipeline {

/// Whether the request names neither an image, a registry nor a folder of snapshots, so that a folder must be found.
bool needs_snapshot_folder(const PrestepRequest& request);

/// The request with a folder for its snapshot, which later jobs will use too. The observer hears of one that is new.
PrestepRequest with_snapshot_folder(PrestepRequest request, const cluster::JobRequest& job, Observer& observer);

/// The request with the folder that earlier jobs used, if it can still be written in.
std::optional<PrestepRequest> with_earlier_snapshot_folder(PrestepRequest request);

/// Checks the job's Python paths, then builds and publishes the venv, or confirms the request's image. The job's
/// `process` holds the image from then on.
cluster::Delivery run_prestep(const cluster::JobRequest& job, pid_t process, const PrestepRequest& request,
                              Observer& observer);

/// Runs the checks of a pre-step, rehearses the job's loader, and writes nothing. It contacts no cluster, and no
/// registry but the base's. Returns the number of errors that `--allow` turned into warnings.
std::size_t check_job(cluster::JobRequest job, const PrestepRequest& request, Observer& observer);

/// For a job that has its packages already: what its further Python paths hide.
Findings check_further_paths(const cluster::JobRequest& job, const PrestepRequest& request);

/// What the history calls its image or its snapshot.
registry::Location known_as(const cluster::Delivery& delivery);

}  // namespace cswbuild::pipeline
