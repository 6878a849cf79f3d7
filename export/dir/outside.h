#pragma once

#include "imagebuild/draft.h"

namespace cswbuild::exports {

// An image can put a file anywhere, but a snapshot is only the prefix. So it keeps added files in `added/files`, from
// where a job mounts them, and a link to each library in `added/libraries`, which its start-up gives to the loader.

struct MovedIn {
  Entries entries;
  std::map<std::string, std::string> placements;  ///< As in a `SnapshotRecord`.
};

/// What stands for the entries that `draft` has outside the prefix. If it has a host base, the libraries that its
/// contents load from there are among them.
MovedIn move_into_prefix(const imagebuild::Draft& draft, Workspace& workspace);

/// The reverse, for the `entries` of a snapshot that is to go on `base`. It notes there the folders that they write in.
Entries move_out_of_prefix(Entries entries, const std::map<std::string, std::string>& placements, base::Base& base);

}  // namespace cswbuild::exports
