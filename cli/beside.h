#pragma once

#include "cluster/job/adapter.h"

namespace cswbuild::cli {

// A pre-step that runs beside its job is no child of the job, which might wait for it or kill it half way. It has a
// session of its own, watches the job's process, and tidies up when that has ended.

/// Starts `cswbuild pre-step` with these `options`, for a job that `program` runs. Returns the name of its socket.
std::string start_beside_job(const std::vector<std::string>& options, const std::string& program,
                             cluster::ServingOrder order);

/// In the pre-step. Once the job's process has ended, this one ends as if interrupted, and all that it has started too.
void end_with_job(pid_t job);

/// Makes the job ask the pre-step how it has failed, and exit with that status.
void stop_job(pid_t job);

}  // namespace cswbuild::cli
