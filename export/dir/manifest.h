#pragma once

#include <map>
#include <string>

#include "support/fs/file.h"

namespace cswbuild::exports {

constexpr std::string_view manifest_name = "cswbuild-manifest";

struct ManifestRow {
  std::string key;  ///< Files with equal keys may be one file.
  std::uint64_t size = 0;
};

/// The files and links of a snapshot, by their paths in it.
using Manifest = std::map<std::string, ManifestRow, std::less<>>;

std::string manifest_text(const Manifest& manifest);

/// Nothing where it is missing, damaged, over 1 GiB or of another version.
std::optional<Manifest> read_manifest(const fs::path& snapshot);

/// A tree that is on disk.
struct WrittenTree {
  Manifest manifest;
  std::int64_t finished_ns = 0;

  static std::optional<WrittenTree> read(const fs::path& tree);

  [[nodiscard]] bool is_as_written(const FileStat& stat, const ManifestRow& row) const {
    return stat.kind == FileKind::regular && stat.size == row.size && stat.mtime_ns <= finished_ns;
  }
};

}  // namespace cswbuild::exports
