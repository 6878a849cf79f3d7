#pragma once

#include "imagebuild/publish.h"

namespace cswbuild::explain {

/// An image as its manifest and its inventory tell it. Without an inventory its layers have no names.
imagebuild::PublishedImage summarise(const registry::Image& image);

/// Says so if cswbuild did not make the image, or if another tool has changed its layers since. Such an image keeps
/// the inventory of the one that it was made from.
std::optional<Finding> doubt_inventory(const imagebuild::PublishedImage& image, std::string_view name);

/// Says so if the inventory is from before packages had hashes.
std::optional<Finding> doubt_hashes(const imagebuild::PublishedImage& image, std::string_view name);

}  // namespace cswbuild::explain
