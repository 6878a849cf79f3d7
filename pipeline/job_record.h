#pragma once

#include "cluster/job/request.h"
#include "history/run.h"

namespace cswbuild::pipeline {

/// With its credentials hidden, and cut after 16 KiB. A pre-step gets it as JSON inside one argument, and Linux limits
/// an argument to 128 KiB.
Command command_for_record(const Command& command);

/// In a job's record folder: its debug args, with the image named.
constexpr std::string_view debug_args_copy_name = "debug_args.txt";

/// What a job's request says of how it was submitted, which is all but its editables. Params that were written after
/// `started_ns` get no hash, since the job may have read others.
history::Run run_of_job(const cluster::JobRequest& job, std::int64_t started_ns);

/// Writes `image.json` in the job's record folder, and notes that its workers may leave reports there. If `folder` is
/// empty, a new one is made. Returns the folder.
fs::path record_job(const cluster::JobRequest& job, const history::Run& run, const cluster::Delivery& delivery,
                    fs::path folder, const std::optional<fs::path>& history_folder);

}  // namespace cswbuild::pipeline
