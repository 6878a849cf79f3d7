#pragma once

#include <chrono>

#include "support/fs/file.h"

namespace cswbuild::inline support {

/// How many threads it takes to keep `jobs` of them working, if each request for a file takes `latency`. One job stays
/// one thread, and a file server, which others share, never gets more than 32 requests at once unless `jobs` is larger.
unsigned threads_for_latency(unsigned jobs, std::chrono::nanoseconds latency);

/// The same for the files under `folder`, whose server it times with three requests.
unsigned threads_for_files_in(const fs::path& folder, unsigned jobs);

}  // namespace cswbuild::inline support
