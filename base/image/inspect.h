#pragma once

#include "base/base.h"

namespace cswbuild::base {

/// Inspects an image's layers once for each digest; later calls download nothing. Of two Pythons of the version,
/// it takes the one that agrees with `free_threaded`.
BaseFacts inspect_base(const registry::Image& image, pyspec::MinorVersion python, Cache& cache,
                       bool free_threaded = false);

}  // namespace cswbuild::base
