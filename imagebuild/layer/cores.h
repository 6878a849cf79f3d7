#pragma once

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>

namespace cswbuild::imagebuild {

/// The cores that a build may keep busy. A thread holds one while it computes, and none while it waits for a network.
class Cores {
  struct GiveBack {
    unsigned share;

    void operator()(Cores* cores) const {
      const std::scoped_lock lock(cores->mutex_);
      --cores->busy_;
      cores->claimed_ -= share;
      cores->changed_.notify_all();
    }
  };

 public:
  using Lease = std::unique_ptr<Cores, GiveBack>;

  explicit Cores(unsigned count) : count_(count) {}

  /// Waits in line for one core. The rest of its `share` stays spare, for the holder to hand work to.
  Lease take(unsigned share = 1) {
    share = std::min(share, count_);
    std::unique_lock lock(mutex_);
    const unsigned ticket = tickets_++;
    changed_.wait(lock, [&] { return ticket == served_ && claimed_ + share <= count_; });
    ++served_;
    ++busy_;
    claimed_ += share;
    changed_.notify_all();
    return {this, GiveBack{share}};
  }

  /// A core that is idle, for a moment's work; or null.
  Lease take_spare() {
    const std::scoped_lock lock(mutex_);
    const bool is_idle = busy_ < count_;
    busy_ += is_idle ? 1 : 0;
    return {is_idle ? this : nullptr, GiveBack{0}};
  }

 private:
  const unsigned count_;
  std::mutex mutex_;
  std::condition_variable changed_;
  unsigned busy_ = 0;
  unsigned claimed_ = 0;
  unsigned tickets_ = 0;
  unsigned served_ = 0;
};

}  // namespace cswbuild::imagebuild
