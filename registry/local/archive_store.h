#pragma once

#include "registry/store.h"

namespace cswbuild::registry {

/// An `oci-archive` or a `docker-archive`. `put_manifest` replaces the file with one that holds that image alone,
/// unless it is that already. To push, the file must be absent, empty, or such an archive of one image.
std::unique_ptr<Store> open_archive(const Location& location, Access access);

}  // namespace cswbuild::registry
