#pragma once

#include <cstddef>
#include <functional>

namespace cswbuild::inline support {

/// Calls `task` for each of 0 to `count` - 1, started in that order, on up to `threads` threads, the caller's among
/// them. After a task throws no more are started, and the first exception is thrown again here.
void parallel_for(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& task);

/// How many cores this process may keep busy when the user has not said.
unsigned default_jobs();

}  // namespace cswbuild::inline support
