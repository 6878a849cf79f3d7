#pragma once

#include <string>

#include "imagebuild/inventory.h"

namespace cswbuild::explain {

/// An image's Python packages as CycloneDX 1.5 JSON. It has no date and no serial number, so one image has one text.
std::string cyclonedx(const registry::Digest& image, const imagebuild::Inventory& inventory);

}  // namespace cswbuild::explain
