#pragma once

#include "registry/store.h"

namespace cswbuild::registry {

/// Contacts nothing and writes nothing yet.
std::unique_ptr<Store> open_store(const Location& location, const StoreOptions& options);

/// From an index it takes the image for `platform`, or the first real one if there is none such, for the caller to
/// judge. An image that is not there is a usage error.
Image read_image(const Location& location, const StoreOptions& options, const Platform& platform);

}  // namespace cswbuild::registry
