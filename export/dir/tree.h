#pragma once

#include <set>

#include "contents/bytecode/bytecode.h"
#include "export/content_key.h"

namespace cswbuild::exports {

// A tree is a read-only folder that stands for the prefix, with a manifest that is written last. A snapshot is one, and
// so is each part that snapshots share. Its files keep the date of their writing, since scratch storage purges old
// ones.

/// No file of a tree has any of these in its mode, since trees share their files.
constexpr unsigned write_bits = 0222;

struct Tally {
  std::size_t written_files = 0;
  std::uint64_t written_bytes = 0;
  std::size_t linked_files = 0;
};

/// Where a tree is written.
struct TreePlace {
  fs::path path;
  fs::path staging;  ///< A folder on the same filesystem.
  fs::path earlier;  ///< A tree whose files are hard-linked where they are the same. It need not exist.
};

/// Makes a tree appear by one rename, with the sorted `entries` and their bytecode, and counts the work in `tally`.
void write_tree(const TreePlace& place, const Entries& entries, contents::BytecodeSupply& bytecode, const Stamp& stamp,
                Workspace& workspace, Tally& tally);

/// What a sound tree holds, but for its manifest, by the paths that an image has.
Entries read_tree(const fs::path& tree, unsigned jobs);

/// How many bytes these trees take together. A file that they share counts once.
std::uint64_t size_of_trees(const std::set<fs::path>& trees);

}  // namespace cswbuild::exports
