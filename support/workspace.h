#pragma once

#include "support/cache/memo.h"
#include "support/progress.h"

namespace cswbuild::inline support {

/// What a run works with, as opposed to what it works on.
struct Workspace {
  Cache& cache;
  Memo& memo;
  Progress& progress;
  unsigned jobs = 1;
  std::uint64_t cache_limit = UINT64_MAX;
};

}  // namespace cswbuild::inline support
