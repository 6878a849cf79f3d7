#pragma once

#include "pipeline/prestep.h"

namespace cswbuild::pipeline {

/// Looks for the flag in a job's command and the files that it names. An error counts as no flag, since the adapter
/// will still see one that is there. `named_venv` is called only if the job's own program is in no venv.
std::optional<cluster::JobRequest> look_for_request(const Command& command,
                                                    const std::function<std::optional<fs::path>()>& named_venv,
                                                    bool always);

/// Whether the job can run beside its pre-step. The adapter must then be sure to load, on this machine, since only it
/// can hold the job back. A wrapper such as `srun` or a shell script might keep it out.
bool can_start_at_once(const Command& command, const cluster::JobRequest& job);

/// A job whose packages are ready. It can start once `cluster::with_adapter` has added the adapter.
struct Launch {
  Command command;
  cluster::Delivery delivery;
};

/// Takes the packages of any other job before it starts. Nothing if that must wait until the running job can ask the
/// cluster.
std::optional<Launch> prepare_job(Command command, const cluster::JobRequest& job, const PrestepRequest& request,
                                  Observer& observer);

}  // namespace cswbuild::pipeline
