#pragma once

#include "cli/commands/commands.h"
#include "cluster/job/adapter.h"

namespace cswbuild::cli {

/// Runs the pre-step beside a job that `program` runs, and answers its adapter on the socket that is the standard
/// input. The process ends with the job's. FORMATS.md has the messages.
[[noreturn]] void serve_job(const cluster::ServingOrder& order, const std::string& program, const Call& call);

}  // namespace cswbuild::cli
