#include "support/threads/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "support/threads/resource_limits.h"

namespace cswbuild::inline support {
namespace {

using PieceTask = std::packaged_task<std::string()>;

constexpr std::chrono::milliseconds glance(20);

/// The threads of one `parallel_for`. They are started as work appears for them.
class Pool {
 public:
  Pool(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& task)
      : count_(count), most_threads_(std::min<std::size_t>(threads, most_workers())), task_(task) {}

  void run() {
    {
      const std::scoped_lock lock(mutex_);
      while (others_.size() + 1 < count_ && add_thread()) {
      }
    }
    work();
    others_.clear();
    if (first_failure_) {
      std::rethrow_exception(first_failure_);
    }
  }

  void offer(std::size_t task, const std::shared_ptr<PieceTask>& piece) {
    const std::scoped_lock lock(mutex_);
    pieces_.emplace(task, piece);
    add_thread();
    changed_.notify_one();
  }

  void make_pieces_until(const std::function<bool()>& is_done) {
    std::unique_lock lock(mutex_);
    while (!is_done()) {
      if (pieces_.empty()) {
        changed_.wait_for(lock, glance);
      } else if (const auto piece = pieces_.extract(pieces_.begin()).mapped().lock()) {
        lock.unlock();
        (*piece)();
        lock.lock();
        changed_.notify_all();
      }
    }
  }

  /// Where this thread is at work.
  struct Place {
    Pool* pool;
    std::size_t task;
  };
  static inline thread_local Place place{};

 private:
  bool add_thread() {
    if (others_.size() + 1 >= most_threads_) {
      return false;
    }
    try {
      others_.emplace_back([this] { work(); });
      ++busy_;
    } catch (const std::system_error&) {
      most_threads_ = 0;  // Under a low `ulimit -u`, fewer threads do.
    } catch (const std::bad_alloc&) {
      most_threads_ = 0;  // Those that have started would wait for ever on a caller that had thrown.
    }
    return true;
  }

  void work() {
    const Place outer = place;
    for (std::size_t index = next_++; index < count_ && !failed_; index = next_++) {
      place = {this, index};
      try {
        task_(index);
      } catch (...) {
        if (!failed_.exchange(true)) {
          first_failure_ = std::current_exception();
        }
      }
    }
    place = outer;
    {
      const std::scoped_lock lock(mutex_);
      --busy_;
      changed_.notify_all();
    }
    make_pieces_until([this] { return busy_ == 0; });
  }

  const std::size_t count_;
  std::size_t most_threads_;
  const std::function<void(std::size_t)>& task_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr first_failure_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t busy_ = 1;  ///< The threads that may yet offer a piece.
  std::multimap<std::size_t, std::weak_ptr<PieceTask>> pieces_;
  std::vector<std::jthread> others_;
};

}  // namespace

void parallel_for(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& task) {
  Pool(count, threads, task).run();
}

Piece::Piece(std::function<std::string()> make)
    : task_(std::make_shared<PieceTask>(std::move(make))), result_(task_->get_future()) {
  if (Pool::place.pool != nullptr) {
    Pool::place.pool->offer(Pool::place.task, task_);
  }
}

bool Piece::is_ready() const { return result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }

std::string Piece::take() {
  if (Pool::place.pool != nullptr) {
    Pool::place.pool->make_pieces_until([this] { return is_ready(); });
  } else {
    (*task_)();
  }
  return result_.get();
}

void help_until(const std::function<bool()>& is_done) {
  if (Pool::place.pool != nullptr) {
    return Pool::place.pool->make_pieces_until(is_done);
  }
  while (!is_done()) {
    std::this_thread::sleep_for(glance);
  }
}

unsigned default_jobs() {
  cpu_set_t allowed;
  const unsigned cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                             ? CPU_COUNT(&allowed)
                             : std::max(1U, std::thread::hardware_concurrency());
  constexpr unsigned polite_share = 8;
  constexpr unsigned most_useful = 32;
  const unsigned enforced = std::min(cores, cgroup_cores().value_or(cores));
  return std::min({2 * enforced, slurm_cores().value_or(polite_share), most_useful});
}

}  // namespace cswbuild::inline support
