#pragma once

#include <functional>

#include "registry/local/catalogue.h"
#include "support/cache/cache_size.h"

namespace cswbuild::registry {

struct LayoutContents {
  Catalogue images;
  DiskUse blobs;
};

/// A layout that is not there is empty.
LayoutContents measure_layout(const fs::path& folder);

/// Takes the `unwanted` images and their referrers off a layout's list, and then removes the blobs that no listed image
/// needs. A blob that a running build may have just written, and that no image ever listed, stays for an hour.
DiskUse prune_layout(const fs::path& folder, const std::function<bool(const Digest&)>& unwanted);

}  // namespace cswbuild::registry
