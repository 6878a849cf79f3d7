#include "support/threads/produced.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

namespace cswbuild::inline support {
namespace {

class ProducedReader final : public Reader {
 public:
  explicit ProducedReader(std::function<void(const Sink&)> produce)
      : producer_([this, produce = std::move(produce)] { run(produce); }) {}

  ~ProducedReader() override {
    const std::scoped_lock lock(mutex_);
    is_dropped_ = true;
    changed_.notify_all();
  }

  std::size_t read(std::span<char> buffer) override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !offered_.empty() || has_ended_; });
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    const std::size_t count = offered_.copy(buffer.data(), buffer.size());
    offered_.remove_prefix(count);
    if (offered_.empty()) {
      changed_.notify_all();
    }
    return count;
  }

 private:
  void offer(std::string_view bytes) {
    std::unique_lock lock(mutex_);
    offered_ = bytes;
    changed_.notify_all();
    changed_.wait(lock, [&] { return offered_.empty() || is_dropped_; });
    if (is_dropped_) {
      throw std::runtime_error("nobody reads these bytes");
    }
  }

  void run(const std::function<void(const Sink&)>& produce) {
    std::exception_ptr failure;
    try {
      produce([this](std::string_view bytes) { offer(bytes); });
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    failure_ = std::move(failure);
    has_ended_ = true;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string_view offered_;
  std::exception_ptr failure_;
  bool has_ended_ = false;
  bool is_dropped_ = false;
  std::jthread producer_;  ///< Last, so that it starts after the others and is joined before they go.
};

}  // namespace

std::unique_ptr<Reader> open_produced(std::function<void(const Sink&)> produce) {
  return std::make_unique<ProducedReader>(std::move(produce));
}

}  // namespace cswbuild::inline support
