#pragma once

#include <functional>
#include <memory>
#include <memory_resource>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "support/cache/cache.h"
#include "support/cache/salt.h"
#include "support/cache/serialise.h"
#include "support/cache/spool.h"
#include "support/entry.h"
#include "support/fs/fingerprint.h"

namespace cswbuild::inline support {

/// What earlier runs learnt by reading files, kept under the files' fingerprints so that an unchanged file is never
/// opened again. It is one file in the cache, which is one round trip on a network filesystem. Safe to share
/// between threads; the views that it returns last as long as it does.
class Memo {
 public:
  /// Remembers nothing beyond its own life.
  Memo() = default;

  /// Loads what was saved under `subject`, such as a venv's path.
  Memo(Cache& cache, std::string_view subject);

  /// What `compute` gave for this `question` about this `subject`, now or in an earlier run of the same program.
  /// `T` is whatever `serialise` takes, or `std::string_view` for a string that is to stay in the memo.
  template <class T, class Compute>
  T get(std::string_view question, const Fingerprint& subject, Compute compute) {
    const Fingerprint key = subject.with(question).with(program_salt());
    if constexpr (std::is_same_v<T, std::string_view>) {
      return bytes_under(key, compute);
    } else {
      return deserialise<T>(bytes_under(key, [&] { return serialise<T>(compute()); }));
    }
  }

  /// The bytes of a small file.
  std::string_view text_of(const Entry& entry, std::uint64_t limit);

  /// The raw SHA-256 of a file.
  std::string_view sha256_of(const Entry& entry);
  bool knows_sha256_of(const Entry& entry);

  /// Whether an earlier run hashed the file as it is now.
  [[nodiscard]] bool has_seen(const Entry& entry) const;

  /// Opens an entry that is to ship, and that outlives the reader. A file that is read to the end has the bytes that
  /// `sha256_of` stands for, which is learnt in passing, or else it is an error.
  std::unique_ptr<Reader> open_hashing(const Entry& entry);

  /// From now on, each new file that is read through the memo is put aside in the temporary folder, as far as that has
  /// room, and is read from there the next time. No other thread may use the memo.
  void spool_files();

  /// As `entry.open()`, but through that spool if there is one.
  std::unique_ptr<Reader> open(const Entry& entry);

  /// From now on, `sha256_of` this file and the end of `open_hashing` it first show its hash to `check`, which may
  /// throw. So a large file can be judged by the one reading that packs it, before anything made of it is finished.
  void check_when_hashed(const Entry& entry, std::function<void(std::string_view sha256)> check);

  /// Stores the values if any is new, and says so. Drops those unused for a month, and stores none that holds a
  /// credential. No other thread may use the memo.
  bool save();

 private:
  std::string_view bytes_under(const Fingerprint& key, const std::function<std::string()>& compute);
  std::optional<std::string_view> find(const Fingerprint& key);
  std::string_view put(const Fingerprint& key, std::string_view value);
  std::unique_ptr<Reader> open_recording(const Entry& entry, const std::shared_ptr<bool>& is_touched);
  void check_hash(const Entry& entry, std::string_view sha256);

  struct Saved {
    Fingerprint key;
    std::string_view value;
    std::uint32_t last_used_day = 0;
  };

  /// Keys are evenly spread, so their first bits say where among the saved ones to look.
  static constexpr unsigned part_bits = 13;
  static std::size_t part_of(const Fingerprint& key) { return key.high >> (64 - part_bits); }

  Cache* cache_ = nullptr;
  std::string name_;
  std::string file_;
  std::uint32_t today_ = 0;
  std::mutex mutex_;
  std::vector<Saved> saved_;  ///< Sorted by key; points into `file_`.
  std::vector<std::uint32_t> part_starts_ = std::vector<std::uint32_t>((1U << part_bits) + 1);
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<Fingerprint, std::string_view> added_{&arena_};  ///< Its values are in `arena_` too.
  std::unordered_map<Fingerprint, std::function<void(std::string_view)>> hash_checks_;
  std::unique_ptr<Spool> spool_;
};

}  // namespace cswbuild::inline support
