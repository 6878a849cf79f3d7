#pragma once

#include <set>

#include "support/entry.h"

namespace cswbuild::exports {

// The steps of writing entries in a folder that stands for the prefix. All folders are made first, and no file or link
// replaces anything, so nothing is ever written through a link.

/// Refuses a folder whose path cannot be on Python's path, or in the quotes of a script.
void require_plain_path(const fs::path& folder);

/// Whether a folder holds anything but what a run has not finished. One that is not there holds nothing.
bool holds_finished_files(const fs::path& folder);

/// By their paths from the prefix. Parents come first, and the first of all is the top.
std::set<std::string_view> folders_of(const Entries& entries);

/// Makes them one level at a time, since a folder needs its parent. `root` is the top.
void make_folders(const std::string& root, const std::set<std::string_view>& folders, unsigned threads);

/// Only its owner loses the right to write. Where the umask lets the group write, a colleague can still prune it.
void close_folder(const fs::path& path);

/// What a new file gets before the umask is applied: anyone may write it, and run it if `mode` lets someone.
inline unsigned usual_mode(unsigned mode) { return (mode & 0111) != 0 ? 0777 : 0666; }

/// Returns its size. `date` is in seconds.
std::uint64_t write_new_file(const std::string& path, Reader& reader, unsigned mode,
                             std::optional<std::int64_t> date = std::nullopt);

void write_new_link(const std::string& path, const std::string& target);

}  // namespace cswbuild::exports
