#pragma once

#include "pipeline/prestep.h"

namespace cswbuild::pipeline {

/// Looks for the flag in a job's command and the files that it names. An error counts as no flag, since the adapter
/// will still see one that is there. `named_venv` is called only if the job's own program is in no venv.
std::optional<cluster::JobRequest> look_for_request(const Command& command,
                                                    const std::function<std::optional<fs::path>()>& named_venv,
                                                    bool always);

/// A job whose pre-step is done. It can start once `cluster::with_adapter` has added the adapter.
struct Launch {
  Command command;
  cluster::Delivery delivery;
  fs::path record;  ///< The folder that holds its `image.json`.
};

/// Runs the pre-step for `cswbuild launch`, before the job starts. Nothing if that must wait until the running job can
/// ask the cluster where a snapshot may go, or whether it has been upgraded.
std::optional<Launch> prepare_job(Command command, cluster::JobRequest job, const PrestepRequest& request,
                                  Observer& observer);

/// Runs the pre-step for `cswbuild pre-step`, whose parent process is the job.
cluster::Delivery serve_adapter(const cluster::JobRequest& job, const PrestepRequest& request, Observer& observer);

}  // namespace cswbuild::pipeline
