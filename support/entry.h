#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/fs/file.h"
#include "support/fs/fingerprint.h"
#include "support/stream.h"

namespace cswbuild::inline support {

/// One thing that ships: a path, a mode and a way to open its bytes. Layer code sees nothing else.
struct Entry {
  std::string path;  ///< In the image, without the leading slash.
  FileKind kind = FileKind::regular;
  std::uint32_t mode = 0644;
  std::uint64_t size = 0;   ///< For planning. Where the bytes are made on demand, the opened reader has the last word.
  Fingerprint fingerprint;  ///< Of the bytes, whatever the path.
  std::string link_target;
  std::string host_path;  ///< The file on this machine that holds just these bytes, if there is one.
  FileStat host_stat;     ///< That file, as it was when it was listed.
  Opener make_bytes;      ///< For a regular entry without a `host_path`. Its readers know their size.

  static Entry file(std::string path, std::string host_path, const FileStat& stat);
  static Entry bytes(std::string path, std::string content, std::uint32_t mode = 0644);
  static Entry symlink(std::string path, std::string target);
  static Entry directory(std::string path, std::uint32_t mode = 0755);

  /// A file of this machine, only to be read. Nothing unless the path leads to a regular one.
  static std::optional<Entry> on_disk(const fs::path& host_path);

  /// A file that is no longer as it was listed is an error with the code `file-changed`. A new ctime alone is
  /// none, since a new hard link gives one: then `if_touched` is called, as the file ends.
  /// Null where nothing ships after all, as for the bytecode of a source that does not compile.
  [[nodiscard]] std::unique_ptr<Reader> open(std::function<void()> if_touched = {}) const;
};

using Entries = std::vector<Entry>;

Error file_changed(const std::string& path);

std::uint64_t total_size(const Entries& entries);

}  // namespace cswbuild::inline support
