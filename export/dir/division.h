#pragma once

#include "export/dir/record.h"
#include "imagebuild/draft.h"

namespace cswbuild::exports {

/// A draft's entries, as a snapshot holds them. Both lists are sorted.
struct Division {
  Entries shared;  ///< The installed packages. Snapshots that differ only in the rest share them as one part.
  Entries own;     ///< The user's code, the additions, and what names those or the snapshot.
  SnapshotRecord record;
  Findings findings;
};

/// `environment` is null for a draft that comes from an image.
Division divide(const imagebuild::Draft& draft, SnapshotRecord record, const scanner::Environment* environment,
                Workspace& workspace);

/// The snapshot's own entries, and the fewest links that show all of the part with this name beside them. Sorted.
Entries with_links_to_part(const Division& division, const std::string& name);

/// Whether an entry of a snapshot is one of those links, or another that only a snapshot has.
bool is_only_for_snapshots(const Entry& entry);

}  // namespace cswbuild::exports
