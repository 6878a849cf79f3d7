#pragma once

#include "base/base.h"
#include "support/cache/cache.h"

namespace cswbuild::base {

/// Reads the image's layers, unless the cache knows them. `cache` must outlive the result.
Base inspect_base(const registry::Image& image, pyspec::MinorVersion python, Cache& cache, bool free_threaded = false);

/// The same for whatever `identity` stands for, whose files `fill` lists.
Base inspect_files(registry::Image image, std::string_view identity, pyspec::MinorVersion python, bool free_threaded,
                   Cache& cache, std::function<void(RootFilesystem&)> fill);

}  // namespace cswbuild::base
