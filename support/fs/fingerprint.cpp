#include "support/fs/fingerprint.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <array>
#include <chrono>
#include <random>

namespace cswbuild::inline support {
namespace {

Fingerprint hash_memory(const void* data, std::size_t size) {
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  return {.high = hash.high64, .low = hash.low64};
}

/// One moment and one salt for the process, so that a file has the same fingerprint whenever it is asked for.
struct ProcessStart {
  std::int64_t time_ns = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  std::uint64_t salt = (std::uint64_t{std::random_device{}()} << 32) | std::random_device{}();
};

}  // namespace

bool has_settled(const FileStat& stat, std::int64_t now_ns) {
  constexpr std::int64_t second = 1'000'000'000;
  // Lustre keeps whole seconds, and FAT every other one. Finer stamps advance with the kernel's tick.
  const std::int64_t tick = stat.ctime_ns % second == 0 ? 3 * second : second / 50;
  return stat.ctime_ns < now_ns - tick;
}

Fingerprint Fingerprint::of(std::string_view bytes) { return hash_memory(bytes.data(), bytes.size()); }

Fingerprint Fingerprint::of_file(std::string_view path, const FileStat& stat) {
  static const ProcessStart start;
  const Fingerprint name = of(path);
  const std::array<std::uint64_t, 7> words{name.high,
                                           name.low,
                                           stat.size,
                                           stat.inode,
                                           static_cast<std::uint64_t>(stat.mtime_ns),
                                           static_cast<std::uint64_t>(stat.ctime_ns),
                                           has_settled(stat, start.time_ns) ? 0 : start.salt};
  return hash_memory(words.data(), sizeof words);
}

Fingerprint Fingerprint::with(std::string_view more) const { return with(of(more)); }

Fingerprint Fingerprint::with(const Fingerprint& more) const {
  const std::array words{high, low, more.high, more.low};
  return hash_memory(words.data(), sizeof words);
}

std::string Fingerprint::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

}  // namespace cswbuild::inline support
