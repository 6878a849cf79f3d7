#pragma once

#include <string>
#include <vector>

#include "imagebuild/draft.h"

namespace cswbuild::exports {

// A `dir:` output holds `snapshots/NAME`, each of which is whole when it appears and is read-only, a `current` link
// to that of the latest build, and a link in `tags` for each tag.

/// One build in a `dir:` output. Paths are absolute.
struct Snapshot {
  std::string path;
  std::vector<std::string> mount_dirs;
  std::vector<std::string> python_paths;  ///< In the order in which Python is to search them.
  bool is_new = false;
  std::size_t written_files = 0;
  std::uint64_t written_bytes = 0;
  std::size_t linked_files = 0;  ///< Those that it shares with the snapshot before it.
  Findings findings;
};

/// Refuses a folder that holds what is not ours, or whose name cannot be on Python's path. Writes nothing.
void check_directory(const fs::path& folder);

/// Hears of a snapshot's path before it is looked at.
using Announce = std::function<void(const fs::path&)>;

/// Writes what `draft` has under the prefix, with its bytecode, unless `folder` has that already.
/// `folder` is absolute. Safe beside other runs, and if killed.
Snapshot write_directory(const fs::path& folder, const imagebuild::Draft& draft,
                         const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                         std::int64_t epoch, Workspace& workspace, const Announce& announce);

/// Gives a snapshot a name, which another one may have had.
void tag_snapshot(const fs::path& snapshot, const std::string& tag);

}  // namespace cswbuild::exports
