#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/fs/file.h"

namespace cswbuild::inline support {

/// Something that a walk found. Links are not followed.
struct TreeFile {
  std::string path;  ///< Relative to the root of the walk.
  FileStat stat;
  std::string link_target;
};

struct Tree {
  std::vector<TreeFile> files;          ///< All but the folders, in the byte order of their paths.
  std::vector<std::string> unreadable;  ///< Folders that could not be listed.
  std::vector<std::string> empty_folders;
};

/// Says of a relative path whether to pass it over, with all that is under it. It is called on many threads.
using SkipPath = std::function<bool(std::string_view path)>;

/// Lists a folder and its subfolders on `threads` threads, with one `stat` call for each file.
Tree walk(const fs::path& root, unsigned threads, const SkipPath& skip = {});

/// The file with this path in a list that is sorted by path, or null.
const TreeFile* find_file(const std::vector<TreeFile>& files, std::string_view path);

}  // namespace cswbuild::inline support
