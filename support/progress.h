#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace cswbuild::inline support {

/// Counters that the build's threads advance and a display reads when it likes. Totals grow as work is found.
struct Progress {
  std::atomic<std::uint64_t> sources_to_compile = 0;
  std::atomic<std::uint64_t> sources_compiled = 0;
  std::atomic<std::uint64_t> bytes_to_pack = 0;  ///< Before compression; an estimate.
  std::atomic<std::uint64_t> bytes_packed = 0;
  std::atomic<std::uint64_t> bytes_to_send = 0;
  std::atomic<std::uint64_t> bytes_sent = 0;
  std::atomic<std::uint64_t> layers = 0;
  std::atomic<std::uint64_t> layers_done = 0;
  std::atomic<std::uint64_t> images = 0;  ///< To be read or removed.
  std::atomic<std::uint64_t> images_done = 0;
};

/// Advances `bytes_packed` by just `estimate` in all, however many bytes there turn out to be.
class PackingMeter {
 public:
  PackingMeter(Progress& progress, std::uint64_t estimate) : progress_(progress), remaining_(estimate) {}

  void count(std::uint64_t bytes) {
    const std::uint64_t step = std::min(bytes, remaining_);
    progress_.bytes_packed += step;
    remaining_ -= step;
  }

  void finish() { count(remaining_); }

 private:
  Progress& progress_;
  std::uint64_t remaining_;
};

}  // namespace cswbuild::inline support
