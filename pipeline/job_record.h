#pragma once

#include "cluster/job/request.h"

namespace cswbuild::pipeline {

/// In a job's record folder: its debug args, with the image named.
constexpr std::string_view debug_args_copy_name = "debug_args.txt";

/// Writes `image.json` in the job's record folder, and notes that its workers may leave reports there. If `folder` is
/// empty, a new one is made. Returns the folder.
fs::path record_job(const cluster::JobRequest& job, const cluster::Delivery& delivery, fs::path folder,
                    const std::optional<fs::path>& history_folder);

}  // namespace cswbuild::pipeline
