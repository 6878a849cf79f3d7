#pragma once

#include <string_view>

#include "support/fs/file.h"

namespace cswbuild::inline support {

/// Whether a file must survive a power cut. A cache, which checks what it reads, can spare itself the wait.
enum class Durability { synced, unsynced };

/// A file that appears, whole, only on `commit`. Until then it has a hidden name, and is removed if dropped.
class AtomicFile {
 public:
  /// `folder` must be on the filesystem where the file will end up.
  explicit AtomicFile(const fs::path& folder, unsigned mode = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes) { file_.write(bytes); }
  void commit(const fs::path& destination, Durability durability = Durability::synced);
  [[nodiscard]] File& file() { return file_; }

 private:
  File file_;
  bool committed_ = false;
};

void write_file(const fs::path& path, std::string_view bytes, Durability durability = Durability::synced);

/// `$TMPDIR`, else `/tmp`.
fs::path temporary_folder();

/// A private folder that is removed, with all that is in it, when dropped.
class TemporaryDirectory {
 public:
  /// In the `temporary_folder`.
  TemporaryDirectory();
  explicit TemporaryDirectory(const fs::path& parent);
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace cswbuild::inline support
