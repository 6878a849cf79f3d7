#pragma once

#include <set>

#include "registry/local/catalogue.h"
#include "support/cache/cache_size.h"

namespace cswbuild::registry {

struct LayoutContents {
  Catalogue images;
  DiskUse blobs;
};

/// A layout that is not there is empty.
Catalogue list_layout(const fs::path& folder);
LayoutContents measure_layout(const fs::path& folder);

struct LayoutPruning {
  std::set<Digest> images;      ///< They go with all their names and their referrers.
  std::set<std::string> names;  ///< Only these names go.
  bool takes_strays = false;    ///< Whether the blobs that no image lists go too, as those of a build that failed.
  bool is_dry_run = false;
};

/// Takes entries off a layout's list, and then removes the blobs that only they needed. Returns what that frees.
DiskUse prune_layout(const fs::path& folder, const LayoutPruning& pruning);

}  // namespace cswbuild::registry
