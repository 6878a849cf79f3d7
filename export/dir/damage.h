#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "support/cache/memo.h"

namespace cswbuild::exports {

// A tree is read-only, and removing or replacing one of its files changes the folder that the file is in. So a folder
// that is no newer than the tree's manifest needs no look at its files.

enum class DamageCheck : std::uint8_t {
  touched_folders,
  every_file,  ///< This also finds a file that was made writable, and written in place.
};

/// A file that is missing, has another size than it was written with, or is newer than the manifest. Only the manifest
/// is read. `memo` keeps which folders were touched without harm, as by `chmod`. Damage that `every_file` has found
/// shows in its folder from then on.
std::optional<std::string> find_damage(const fs::path& tree, DamageCheck check, Memo& memo, unsigned jobs);

/// The same for a snapshot and its parts.
std::optional<std::string> find_snapshot_damage(const fs::path& snapshot, DamageCheck check, unsigned jobs);

// A tree's files are not synced, as that would hold up every build. So a crash of the machine that wrote them may leave
// them empty, with no trace in their folders.

/// Notes that the tree is whole for as long as this machine runs.
void note_written_tree(const fs::path& tree, Memo& memo);

/// Checks every file, unless `memo` knows that no crash has cut the tree short. `top` is of the tree's own folder.
std::optional<std::string> find_crash_damage(const fs::path& tree, const FileStat& top, Memo& memo, unsigned jobs);

/// Of the latest snapshot in an output and its parts, those in which no folder was touched. It uses no more than `jobs`
/// threads, since it runs beside other work.
std::set<fs::path> find_untouched_trees(const fs::path& output, unsigned jobs);

}  // namespace cswbuild::exports
