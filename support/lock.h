#pragma once

#include <chrono>
#include <optional>

#include "support/file.h"

namespace cswbuild::inline support {

/// Keeps other processes and threads out while it lives. Callers must stay correct without it: where the
/// filesystem has no locks, or the holder outlasts `patience`, the constructor returns all the same.
class FileLock {
 public:
  explicit FileLock(const fs::path& path, std::chrono::seconds patience = std::chrono::minutes(10));

 private:
  std::optional<File> file_;
};

}  // namespace cswbuild::inline support
