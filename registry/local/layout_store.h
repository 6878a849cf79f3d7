#pragma once

#include "registry/store.h"

namespace cswbuild::registry {

/// Held while a layout's list of images changes.
constexpr std::string_view layout_lock_name = ".cswbuild-lock";

/// An OCI image layout. To push, the folder may also be empty or absent; it is made when the first blob arrives.
std::unique_ptr<Store> open_layout(const fs::path& folder, Access access);

}  // namespace cswbuild::registry
