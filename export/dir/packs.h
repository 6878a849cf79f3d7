#pragma once

#include "export/dir/manifest.h"
#include "export/dir/tree.h"
#include "support/cache/spool.h"

namespace cswbuild::exports {

// To import a module, Python asks a file server four or five things, one after the other. A tree never changes, so it
// carries the answers in a few large files: an index of its folders, and packs with a second copy of its bytecode.
// packed_imports.py reads them, and FORMATS.md describes them.
//
// One pack for a whole tree was rejected, since any edit would write all the bytecode again. So was dropping the loose
// `.pyc` files: they are what Python falls back on, and what `__cached__` names.

/// The folder of a tree that holds the index and the packs.
constexpr std::string_view packs_folder = "cswbuild-packs";

/// The start of an index. It is part of each tree's name too, so that a tree is not taken for one with other packs.
constexpr std::string_view index_heading = "cswbuild-index 1";

/// Adds the index and the packs to the unfinished tree at `root`, whose files `manifest` lists, and to that manifest.
/// `entries` are the tree's, with their bytecode. A pack that the tree `earlier` has already is hard-linked.
/// A member is read from the tree only if `written` does not hold it under the fingerprint of its path there.
void write_packs(const fs::path& root, const fs::path& earlier, const Entries& entries, Spool& written,
                 unsigned threads, Manifest& manifest, Tally& tally);

}  // namespace cswbuild::exports
