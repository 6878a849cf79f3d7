#pragma once

#include "cli/commands/commands.h"
#include "cluster/job/request.h"

namespace cswbuild::cli {

// What `launch` and `pre-step` both do about a step of the work for a job.

/// Calls `step`, and returns whether that worked. If it fails for a job that only `--always` has brought here, the job
/// runs as it would without cswbuild, unless it would fail that way too, or its files have been changed.
bool serve_or_give_way(const cluster::JobRequest& job, const Call& call, const std::function<void()>& step);

/// Hides the findings that earlier jobs have printed, and tells of a rehearsal that had to be made. A `lead` that is
/// not empty begins a line that names the delivery and its record.
void summarise_step(const cluster::Delivery& delivery, std::string_view lead, const Call& call);

}  // namespace cswbuild::cli
