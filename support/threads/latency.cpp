#include "support/threads/latency.h"

#include <fcntl.h>

#include <algorithm>

#include "support/threads/parallel.h"

namespace cswbuild::inline support {

unsigned threads_for_latency(unsigned jobs, std::chrono::nanoseconds latency) {
  constexpr std::chrono::microseconds work_for_a_request(50);
  constexpr std::int64_t most_in_flight = 32;
  const std::int64_t wanted = jobs * (1 + (latency / work_for_a_request));
  return jobs > 1 ? std::max(jobs, static_cast<unsigned>(std::min(wanted, most_in_flight))) : jobs;
}

unsigned threads_for_files_in(const fs::path& folder, unsigned jobs) {
  using Clock = std::chrono::steady_clock;
  auto quickest = Clock::duration::max();  // A busy machine makes some requests slower, and none quicker.
  for (int request = 0; request < 3; ++request) {
    const auto start = Clock::now();
    fresh_stat(AT_FDCWD, folder.c_str(), 0);
    quickest = std::min(quickest, Clock::now() - start);
  }
  return threads_for_latency(jobs, quickest);
}

bool is_on_a_file_server(const fs::path& folder) { return threads_for_files_in(folder, 2) > 2; }

void for_each_spread(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& task) {
  const std::size_t stretches = std::clamp<std::size_t>(count, 1, threads);
  const std::size_t length = (count + stretches - 1) / stretches;
  parallel_for(length * stretches, threads, [&](std::size_t turn) {
    if (const std::size_t i = ((turn % stretches) * length) + (turn / stretches); i < count) {
      task(i);
    }
  });
}

}  // namespace cswbuild::inline support
