#include "support/fs/fingerprint.h"

#include <fmt/core.h>
#include <sys/vfs.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <random>
#include <unordered_map>

namespace cswbuild::inline support {
namespace {

constexpr std::int64_t second_ns = 1'000'000'000;

Fingerprint hash_memory(const void* data, std::size_t size) {
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  return {.high = hash.high64, .low = hash.low64};
}

/// One moment and one salt for the process, so that a file has the same fingerprint whenever it is asked for.
struct ProcessStart {
  std::int64_t time_ns = now_ns();
  std::uint64_t salt = (std::uint64_t{std::random_device{}()} << 32) | std::random_device{}();
};

/// What this process has found out once.
template <class Key, class Value>
class Known {
 public:
  template <class FindOut>
  Value get(const Key& key, FindOut find_out) {
    std::unique_lock lock(mutex_);
    if (const auto known = values_.find(key); known != values_.end()) {
      return known->second;
    }
    lock.unlock();
    const Value value = find_out();
    lock.lock();
    return values_.emplace(key, value).first->second;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<Key, Value> values_;
};

/// Images, those that may show one, and those that keep no ctime.
bool is_free_with_times(const std::string& path) {
  enum Kind : std::uint32_t {
    squashfs = 0x73717368,
    erofs = 0xe0f5e1e2,
    cramfs = 0x28cd3d45,
    romfs = 0x7275,
    iso9660 = 0x9660,
    udf = 0x15013346,
    fuse = 0x65735546,
    overlay = 0x794c7630,
    fat = 0x4d44,
    exfat = 0x2011bab0,
  };
  constexpr std::array kinds{squashfs, erofs, cramfs, romfs, iso9660, udf, fuse, overlay, fat, exfat};
  struct statfs filesystem{};
  return ::statfs(path.c_str(), &filesystem) == 0 &&
         std::ranges::count(kinds, static_cast<std::uint32_t>(filesystem.f_type)) > 0;
}

/// Of a file that cannot be read it is `salt`, and whoever needs the bytes meets the error.
Fingerprint of_bytes_at(std::string_view path, std::uint64_t salt) {
  try {
    Fingerprint all = Fingerprint::of(path);
    drain(*open_file(path), [&](std::string_view piece) { all = all.with(piece); });
    return all;
  } catch (const Error&) {
    return Fingerprint::of(path).with(salt);
  }
}

}  // namespace

bool may_have_made_up_times(std::string_view path, const FileStat& stat) {
  static Known<std::uint64_t, bool> devices;
  return stat.kind == FileKind::regular && stat.ctime_ns % second_ns == 0 &&
         devices.get(stat.device, [&] { return is_free_with_times(std::string(path)); });
}

std::int64_t now_ns() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

bool has_settled(const FileStat& stat, std::int64_t time_ns) {
  // Lustre keeps whole seconds, and FAT every other one. Finer stamps advance with the kernel's tick.
  const std::int64_t tick = stat.ctime_ns % second_ns == 0 ? 3 * second_ns : second_ns / 50;
  return stat.ctime_ns < time_ns - tick;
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
  const Fingerprint by_stat = hash_memory(words.data(), sizeof words);
  if (!may_have_made_up_times(path, stat)) {
    return by_stat;
  }
  static Known<Fingerprint, Fingerprint> read;
  return read.get(by_stat, [&] { return of_bytes_at(path, start.salt); });
}

Fingerprint Fingerprint::with(std::string_view more) const { return with(of(more)); }

Fingerprint Fingerprint::with(const Fingerprint& more) const {
  const std::array words{high, low, more.high, more.low};
  return hash_memory(words.data(), sizeof words);
}

std::string Fingerprint::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

}  // namespace cswbuild::inline support
