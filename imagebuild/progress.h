#pragma once

#include <atomic>
#include <cstdint>

namespace cswbuild::imagebuild {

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
};

}  // namespace cswbuild::imagebuild
