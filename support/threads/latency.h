#pragma once

#include <chrono>
#include <functional>

#include "support/fs/file.h"

namespace cswbuild::inline support {

/// How many threads it takes to keep `jobs` of them working, if each request for a file takes `latency`. One job stays
/// one thread, and a file server, which others share, never gets more than 32 requests at once unless `jobs` is larger.
unsigned threads_for_latency(unsigned jobs, std::chrono::nanoseconds latency);

/// The same for the files under `folder`, whose server it times with three requests.
unsigned threads_for_files_in(const fs::path& folder, unsigned jobs);

/// Whether a request for a file under `folder` takes longer than the work that goes with it.
bool is_on_a_file_server(const fs::path& folder);

/// As `parallel_for`, for a list of files. The kernel may serve a folder to one thread at a time, so neighbours in the
/// list, which share a folder, are taken far apart in time.
void for_each_spread(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& task);

}  // namespace cswbuild::inline support
