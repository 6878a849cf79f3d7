#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "support/fs/fingerprint.h"
#include "support/stream.h"

namespace cswbuild::inline support {

/// Holds bytes that were read from a file server and will be needed again, in one temporary file that has no name.
/// What does not fit, or cannot be written, is simply not held. Safe to share between threads.
class Spool {
 public:
  Spool(const fs::path& folder, std::uint64_t room);

  /// How much a spool may take of the filesystem of `folder`, which others use too.
  static std::uint64_t room_in(const fs::path& folder);

  /// Passes the bytes of `reader` on. Once they have been read to the end, they are held under `key` if `is_good`.
  std::unique_ptr<Reader> record(const Fingerprint& key, std::unique_ptr<Reader> reader, std::function<bool()> is_good);

  /// Null unless the bytes are held. The reader must not outlive the spool.
  std::unique_ptr<Reader> open(const Fingerprint& key);

 private:
  struct Extent {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  std::optional<Extent> reserve(std::uint64_t size);

  File file_;
  std::mutex mutex_;
  std::uint64_t room_;
  std::uint64_t used_ = 0;
  std::unordered_map<Fingerprint, Extent> extents_;
};

}  // namespace cswbuild::inline support
