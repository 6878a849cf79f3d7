#pragma once

#include <optional>

#include "cluster/job/request.h"

namespace cswbuild::cluster {

/// Runs a job until its client has pickled its loader, and ends it there. It keeps the client from contacting a
/// cluster. The loader's file is in `folder`. Nothing if the job ends well and has not come that far.
std::optional<JobRequest> capture_job(const Command& job, const fs::path& folder);

}  // namespace cswbuild::cluster
