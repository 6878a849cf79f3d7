#pragma once

#include <memory>

#include "registry/store.h"

namespace cswbuild::explain {

/// A store that claims every blob and keeps nothing: publishing to it tells what an image would be.
std::shared_ptr<registry::Store> null_store();

}  // namespace cswbuild::explain
