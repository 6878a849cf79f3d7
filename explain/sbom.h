#pragma once

#include <string>

#include "imagebuild/inventory.h"
#include "registry/referrers.h"

namespace cswbuild::explain {

/// An image's Python packages as CycloneDX 1.5 JSON. It has no date, so one image has one text.
std::string cyclonedx(const registry::Digest& image, const imagebuild::Inventory& inventory);

/// The same text, to be attached to the image.
registry::Attachment sbom_attachment(const registry::RawManifest& image, const imagebuild::Inventory& inventory);

}  // namespace cswbuild::explain
