#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "support/cache/cache.h"
#include "support/fs/fingerprint.h"

namespace cswbuild::contents {

/// Compiled code that outlives a run. What one run compiled is one pack and one index in the cache, since a file for
/// each module would eat a home folder's inode quota. Safe to share between threads.
class CodeCache {
 public:
  /// It adds no more than `room` bytes, and nothing once the disk is full.
  CodeCache(Cache& cache, std::uint64_t room) : cache_(cache), room_(room) {}

  std::optional<std::string> find(const Fingerprint& key);
  void add(const Fingerprint& key, std::string_view code);

  /// Lets later runs find what was added.
  void save();

 private:
  /// An index is a run of these.
  struct Slot {
    Fingerprint key;
    Fingerprint checksum;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  struct FrameLocation {
    Slot slot;
    const fs::path* pack = nullptr;  ///< Null for the one that is being written.
  };

  void load_indexes();
  void abandon_new_pack();
  std::optional<std::pair<FrameLocation, std::string>> read_frame(const Fingerprint& key);

  Cache& cache_;
  std::uint64_t room_;
  std::once_flag loaded_;
  std::mutex mutex_;
  std::deque<fs::path> packs_;
  std::set<const fs::path*> used_packs_;
  std::unordered_map<Fingerprint, FrameLocation> places_;
  std::optional<AtomicFile> new_pack_;
  std::vector<Slot> new_slots_;
};

}  // namespace cswbuild::contents
