#include "explain/summary.h"

#include <fmt/core.h>

#include <algorithm>

#include "imagebuild/stored_inventory.h"
#include "support/text/text.h"

namespace cswbuild::explain {
namespace {

std::size_t layers_told(const imagebuild::Inventory& inventory) {
  return inventory.base_layers + inventory.layers.size();
}

void name_layers(std::vector<imagebuild::PublishedLayer>& layers, const imagebuild::Inventory& inventory) {
  if (inventory.base_layers > layers.size() || layers_told(inventory) > layers.size()) {
    return;  // They were merged.
  }
  for (std::size_t i = 0; i < inventory.base_layers; ++i) {
    layers[i].name = "base";
  }
  for (std::size_t i = 0; i < inventory.layers.size(); ++i) {
    layers[inventory.base_layers + i].name = inventory.layers[i].name;
    layers[inventory.base_layers + i].packages = inventory.layers[i].packages;
  }
}

}  // namespace

imagebuild::PublishedImage summarise(const registry::Image& image) {
  imagebuild::PublishedImage summary{.digest = image.raw_manifest.digest()};
  summary.tag = registry::derived_tag(summary.digest);
  for (const registry::Descriptor& descriptor : image.manifest.layers) {
    summary.layers.push_back({.descriptor = descriptor});
  }
  try {
    summary.inventory = imagebuild::read_inventory(image);
  } catch (const Error& error) {
    if (error.code() != Code::malformed) {
      throw;
    }
    throw Error(Failure::usage, fmt::format("`{}`: {}", image.location.text(), error.what()),
                "another tool has changed it: build the image again", error.code());
  }
  if (summary.inventory) {
    name_layers(summary.layers, *summary.inventory);
  }
  return summary;
}

std::optional<Finding> doubt_inventory(const imagebuild::PublishedImage& image, std::string_view name) {
  const std::string hint = "a tool that reads the layers, such as syft, can list what it holds";
  if (!image.inventory) {
    return Finding{.code = Code::foreign_image,
                   .message = fmt::format("cswbuild did not make `{}`, so its packages are not known", name),
                   .hint = hint};
  }
  if (layers_told(*image.inventory) != image.layers.size()) {
    return Finding{.code = Code::derived_image,
                   .message = fmt::format("`{}` has {} where cswbuild made {}, so another tool has changed it; the "
                                          "packages are those from before that change",
                                          name, count_of(image.layers.size(), "layer"), layers_told(*image.inventory)),
                   .hint = hint};
  }
  return std::nullopt;
}

std::optional<Finding> doubt_hashes(const imagebuild::PublishedImage& image, std::string_view name) {
  const auto lacks_hash = [](const auto& named) { return named.second.hash.empty(); };
  if (!image.inventory || std::ranges::none_of(image.inventory->packages, lacks_hash)) {
    return std::nullopt;
  }
  return Finding{
      .code = Code::older_image,
      .message = fmt::format("an earlier cswbuild made `{}`, and recorded only versions and hand edits", name),
      .hint = "any other change, such as one in an editable's source, shows only as a new layer"};
}

}  // namespace cswbuild::explain
