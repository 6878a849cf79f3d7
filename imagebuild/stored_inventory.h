#pragma once

#include <optional>

#include "base/base.h"
#include "imagebuild/inventory.h"
#include "imagebuild/options.h"
#include "registry/store.h"
#include "support/cache/memo.h"

namespace cswbuild::imagebuild {

// An image has its inventory cut into labels, or in a layer of its own where that would swell the config.

/// Whether cswbuild made the image, or one that it was made from.
bool has_inventory(const registry::ImageConfig& config);

/// Nothing for an image that has none. It opens no layer but the inventory's own.
std::optional<Inventory> read_inventory(const registry::Image& image);

/// Takes the place of any that `config` has from its base. If it needs a layer, that is returned, and is then the last
/// that `config` and `inventory` list.
std::optional<registry::Blob> store_inventory(Inventory& inventory, registry::ImageConfig& config,
                                              const base::BaseFacts& base, const BuildOptions& options, Memo& memo);

}  // namespace cswbuild::imagebuild
