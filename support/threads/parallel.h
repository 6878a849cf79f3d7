#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <string>

namespace cswbuild::inline support {

/// Calls `task` for each of 0 to `count` - 1, started in that order, on up to `threads` threads, the caller's among
/// them. After a task throws no more are started, and the first exception is thrown again here.
void parallel_for(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& task);

/// Part of one task's work, which the other threads of its `parallel_for` take on when they would idle or wait. The
/// pieces of an earlier task go first. Outside a `parallel_for` a piece is made by `take`.
class Piece {
 public:
  explicit Piece(std::function<std::string()> make);

  [[nodiscard]] bool is_ready() const;

  /// Makes other pieces, or this one, until this one is ready.
  std::string take();

 private:
  std::shared_ptr<std::packaged_task<std::string()>> task_;
  std::future<std::string> result_;
};

/// Makes the pieces of other tasks until `is_done`, which is asked often and need not be announced.
void help_until(const std::function<bool()>& is_done);

/// How many large downloads or uploads may run at once.
constexpr unsigned concurrent_transfers = 4;

/// How many requests with small answers may.
constexpr unsigned concurrent_requests = 8;

/// How many threads may work when the user has not said. One that waits for a file idles its core, so there are two
/// for each core where the kernel keeps the process to a few.
unsigned default_jobs();

}  // namespace cswbuild::inline support
