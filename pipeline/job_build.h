#pragma once

#include "pipeline/prestep_request.h"
#include "pipeline/session.h"

namespace cswbuild::pipeline {

// The builds and checks that a job's pre-step is made of. Each also checks the job's Python paths.

/// Whether the request names neither an image, a registry nor a folder of snapshots, so that a folder must be found.
bool needs_snapshot_folder(const PrestepRequest& request);

enum class ClusterIs { still_to_ask, asked };

/// Builds and publishes the job's packages. That may have to wait until the running job has asked the cluster where a
/// snapshot may go, or whether it has been upgraded. The packages are then only checked, and the result is nothing.
std::optional<cluster::Delivery> build_for_job(const cluster::JobRequest& job, const PrestepRequest& request,
                                               ClusterIs cluster, Session& session);

/// Confirms an image or a snapshot that was built earlier, and compares it with the venv.
cluster::Delivery take_old_image(const cluster::JobRequest& job, Endpoint image, const PrestepRequest& request,
                                 Session& session);

/// Rehearses the job's loader. The result has another image or snapshot only if the loader needs more than `delivery`
/// has.
cluster::Delivery rehearse_for_job(const cluster::JobRequest& job, const PrestepRequest& request,
                                   cluster::Delivery delivery, Session& session);

/// Runs the checks of a pre-step, rehearses the job's loader, and writes nothing. It contacts no cluster, and no
/// registry but the base's. Returns the number of errors that `--allow` turned into warnings.
std::size_t check_job(cluster::JobRequest job, const PrestepRequest& request, Observer& observer);

/// For a job that has its packages already: what its further Python paths hide. With no `scan`, one is made.
Findings check_further_paths(const cluster::JobRequest& job, const PrestepRequest& request,
                             SharedEnvironment scan = {});

}  // namespace cswbuild::pipeline
