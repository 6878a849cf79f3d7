#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/fs/file.h"

namespace cswbuild::inline support {

/// What came of asking about one path.
struct StatAnswer {
  std::optional<FileStat> stat;
  int cause = 0;  ///< The `errno`, where there is no `stat`.
};

/// As `fresh_stat` for each of `paths`, which are absolute or relative to `folder`. A link at the end of a path is not
/// followed. A file server gets about one request for each path, if those of one folder are next to each other.
std::vector<StatAnswer> stat_many(int folder, const std::vector<const char*>& paths, unsigned threads);

/// The same for absolute paths.
std::vector<StatAnswer> stat_many(const std::vector<std::string>& paths, unsigned threads);

}  // namespace cswbuild::inline support
