#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "support/fs/file.h"

namespace cswbuild::inline support {

/// What an archive says of one of its files. Names are plain bytes.
struct ArchiveMember {
  std::string path;
  FileKind kind = FileKind::regular;
  std::uint32_t mode = 0644;
  std::int64_t uid = 0;
  std::int64_t gid = 0;
  std::optional<std::int64_t> mtime;
  std::uint64_t size = 0;
  std::string link_target;
  std::optional<std::string> hard_link;  ///< The earlier member that this is another name of.
};

}  // namespace cswbuild::inline support
