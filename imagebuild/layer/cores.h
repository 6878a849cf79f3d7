#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

namespace cswbuild::imagebuild {

/// The cores that a build may keep busy. A thread holds one while it computes, and none while it waits for a network.
class Cores {
  struct GiveBack {
    void operator()(Cores* cores) const {
      const std::scoped_lock lock(cores->mutex_);
      ++cores->free_;
      cores->freed_.notify_one();
    }
  };

 public:
  using Lease = std::unique_ptr<Cores, GiveBack>;

  explicit Cores(unsigned count) : free_(count) {}

  Lease take() {
    std::unique_lock lock(mutex_);
    ++waiting_;
    freed_.wait(lock, [&] { return free_ > 0; });
    --waiting_;
    --free_;
    return Lease(this);
  }

  /// A core that nobody is waiting for, or null.
  Lease take_spare() {
    const std::scoped_lock lock(mutex_);
    if (free_ <= waiting_) {
      return nullptr;
    }
    --free_;
    return Lease(this);
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  unsigned free_;
  unsigned waiting_ = 0;
};

}  // namespace cswbuild::imagebuild
