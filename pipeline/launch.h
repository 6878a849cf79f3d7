#pragma once

#include "pipeline/prestep.h"

namespace cswbuild::pipeline {

/// Nothing that goes wrong here stops the job. If it does ask for an image, the adapter will see that.
/// `named_venv` is asked only if the job's own program is in none.
std::optional<cluster::JobRequest> look_for_request(const Command& command,
                                                    const std::function<std::optional<fs::path>()>& named_venv);

/// A job that is ready to start, but for its adapter.
struct Launch {
  Command command;
  cluster::Delivery delivery;
  fs::path record;  ///< Its folder.
};

/// The pre-step of a job whose request was seen in its command.
Launch prepare_job(Command command, cluster::JobRequest job, const PrestepRequest& request, Observer& observer);

/// The pre-step of a job that runs already.
cluster::Delivery serve_adapter(const cluster::JobRequest& job, const PrestepRequest& request, Observer& observer);

}  // namespace cswbuild::pipeline
