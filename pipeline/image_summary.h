#pragma once

#include "imagebuild/publish.h"
#include "pipeline/request.h"

namespace cswbuild::pipeline {

/// What an image or a snapshot says of itself. A snapshot has no layers, and its digest is that of its manifest file.
struct ImageSummary : imagebuild::PublishedImage {
  std::optional<registry::Image> image;  ///< Unset for a snapshot.
};

/// Its findings say what the store could not keep.
ImageSummary read_summary(const Endpoint& place);

/// Says so if its inventory is missing or out of date. `name` is what the user calls it.
std::optional<Finding> doubt_summary(const ImageSummary& summary, std::string_view name);

/// The inventory, or else that doubt as an error with this `hint`.
imagebuild::Inventory require_inventory(const ImageSummary& summary, const Endpoint& source, std::string_view hint);

}  // namespace cswbuild::pipeline
