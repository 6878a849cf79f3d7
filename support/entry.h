#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "support/fs/file.h"
#include "support/fs/fingerprint.h"
#include "support/stream.h"
#include "support/walk.h"

namespace cswbuild::inline support {

/// The file of this machine that holds an entry's bytes, as it was when it was listed.
struct HostFile {
  std::shared_ptr<const TreeFile> listed;
  const fs::path* root = nullptr;      ///< What the listed path is relative to, if anything.
  std::shared_ptr<const Opener> copy;  ///< If set, its bytes are read from here, whatever becomes of the file.
};

/// One thing that ships: a path, a mode and a way to open its bytes. Layer code sees nothing else. A build holds one
/// for each file of the venv, so it is kept small.
struct Entry {
  std::string path;  ///< In the image, without the leading slash.
  FileKind kind = FileKind::regular;
  std::uint32_t mode = 0644;
  std::uint64_t size = 0;   ///< For planning. Where the bytes are made on demand, the opened reader has the last word.
  Fingerprint fingerprint;  ///< Of the bytes, whatever the path.

  /// What makes the bytes, with readers that know their size; or the file that has them; or a link's target.
  std::variant<Opener, HostFile, std::string> source;

  static Entry file(std::string path, std::string host_path, const FileStat& stat);

  /// The same, but it refers to `root` and `listed`, which must stay as and where they are while it lives.
  static Entry borrowed_file(std::string path, const fs::path& root, const TreeFile& listed);

  static Entry bytes(std::string path, std::string content, std::uint32_t mode = 0644);
  static Entry symlink(std::string path, std::string target);
  static Entry directory(std::string path, std::uint32_t mode = 0755);

  /// A file of this machine, only to be read. Nothing unless the path leads to a regular one.
  static std::optional<Entry> on_disk(const fs::path& host_path);

  /// Reads a file of this machine into memory, so that no later edit changes what ships.
  void keep_in_memory();

  [[nodiscard]] bool is_on_disk() const { return std::holds_alternative<HostFile>(source); }

  /// Each is empty for an entry of another kind.
  [[nodiscard]] std::string host_path() const;
  [[nodiscard]] FileStat host_stat() const;
  [[nodiscard]] const std::string& link_target() const;

  /// A file that is no longer as it was listed is an error with the code `file-changed`. A new ctime alone is
  /// none, since a new hard link gives one: then `if_touched` is called, as the file ends.
  /// Null where nothing ships after all, as for the bytecode of a source that does not compile.
  [[nodiscard]] std::unique_ptr<Reader> open(std::function<void()> if_touched = {}) const;
};

using Entries = std::vector<Entry>;

Error file_changed(const std::string& path);

std::uint64_t total_size(const Entries& entries);

}  // namespace cswbuild::inline support
