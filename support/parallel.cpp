#include "support/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "support/allotment.h"

namespace cswbuild::inline support {

void parallel_for(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr first_failure;
  const auto work = [&] {
    for (std::size_t index = next++; index < count && !failed; index = next++) {
      try {
        task(index);
      } catch (...) {
        if (!failed.exchange(true)) {
          first_failure = std::current_exception();
        }
      }
    }
  };

  std::vector<std::jthread> others;
  try {
    while (others.size() + 1 < std::min<std::size_t>({threads, count, most_workers()})) {
      others.emplace_back(work);
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): under a low `ulimit -u`, fewer threads do.
  }
  work();
  others.clear();
  if (first_failure) {
    std::rethrow_exception(first_failure);
  }
}

unsigned default_jobs() {
  cpu_set_t allowed;
  const unsigned cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                             ? CPU_COUNT(&allowed)
                             : std::max(1U, std::thread::hardware_concurrency());
  constexpr unsigned polite_share = 8;
  constexpr unsigned most_useful = 32;
  return std::min({cores, cgroup_cores().value_or(cores), slurm_cores().value_or(polite_share), most_useful});
}

}  // namespace cswbuild::inline support
