#pragma once

#include "contents/bytecode/bytecode.h"
#include "export/dir/damage.h"
#include "export/dir/record.h"
#include "export/dir/tree.h"
#include "imagebuild/draft.h"

namespace cswbuild::exports {

// A `dir:` output holds `snapshots/NAME` and the `parts/NAME` that those share. Each is whole when it appears, and is
// read-only. The link `current` leads to the snapshot of the latest build, and a link in `tags` to each that has a tag.

/// The file by which a folder is known as such an output, by cswbuild and by a snapshot's start-up.
constexpr std::string_view marker_name = "cswbuild-dir";
constexpr std::string_view marker_text = "cswbuild-dir 1\n";

/// One build in a `dir:` output. Paths are absolute.
struct Snapshot {
  std::string path;
  std::vector<std::string> mount_dirs;
  std::vector<std::string> python_paths;  ///< In the order in which Python is to search them.
  std::map<std::string, std::string>
      placements;  ///< For each place where the workers are to see an addition, its path.
  bool is_new = false;
  Tally tally;
  Findings findings;

  static Snapshot at(const fs::path& path, const SnapshotRecord& record);
};

/// Refuses a folder that holds what is not ours, or whose name cannot be on Python's path. Writes nothing.
void check_directory(const fs::path& folder);

/// Hears of a snapshot's path before it is looked at.
using Announce = std::function<void(const fs::path&)>;

/// All that a snapshot is made from.
struct SnapshotSource {
  const imagebuild::Draft& draft;
  contents::PrefixLayout layout;
  imagebuild::Inventory inventory;
  contents::BytecodeSupply& bytecode;
  const scanner::Environment* environment = nullptr;  ///< Null if the draft comes from an image.
  DamageCheck check = DamageCheck::every_file;        ///< For the trees that the output has already.
  std::set<fs::path> untouched_trees;                 ///< Those of them that need no further check.
};

/// Writes the draft but for its base, unless `folder` has that already.
/// `folder` is absolute. Safe beside other runs, and if killed.
Snapshot write_directory(const fs::path& folder, const SnapshotSource& source, Workspace& workspace,
                         const Announce& announce);

/// Gives a snapshot a name, which another one may have had.
void tag_snapshot(const fs::path& snapshot, const std::string& tag);

}  // namespace cswbuild::exports
