#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "support/fs/file.h"

namespace cswbuild::inline support {

/// Keeps other processes and threads out while it lives, on any machine that shares the folder. It is a file that is
/// made exclusively and touched every second, since `flock` is absent or local to a node on many cluster filesystems.
/// A holder that has ended, or is silent for ten seconds, loses it. Where the file cannot be made, or the holder
/// outlasts `patience`, the constructor returns all the same: what must never race goes through `publish`.
class FileLock {
 public:
  /// With `one_turn`, the wait also ends when the first holder has finished, whoever holds the lock by then.
  enum class Wait { until_held, one_turn };

  /// `on_long_wait` is called at most once.
  explicit FileLock(const fs::path& path, std::chrono::seconds patience = std::chrono::minutes(10),
                    Wait wait = Wait::until_held, std::function<void()> on_long_wait = {});
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  [[nodiscard]] bool is_held() const;

  /// Replaces a file in the lock's folder, unless the lock is not held, even if it is lost in the middle of the call.
  [[nodiscard]] bool publish(const fs::path& destination, std::string_view bytes) const;

 private:
  void keep_alive();
  void release() const;

  fs::path path_;
  std::string owner_;
  std::optional<File> file_;
  std::jthread heartbeat_;
};

}  // namespace cswbuild::inline support
