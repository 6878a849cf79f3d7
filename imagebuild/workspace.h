#pragma once

#include <cstdint>

#include "imagebuild/layer/compressor.h"
#include "imagebuild/progress.h"
#include "support/memo.h"

namespace cswbuild::imagebuild {

/// 2000-01-01: Python's zipfile refuses dates before 1980.
constexpr std::int64_t default_epoch = 946'684'800;

struct BuildOptions {
  Compression compression = Compression::gzip;
  std::size_t max_layers = 120;
  std::int64_t epoch = default_epoch;  ///< The date of every file.
};

/// What a run works with, as opposed to what it works on.
struct Workspace {
  Cache& cache;
  Memo& memo;
  Progress& progress;
  unsigned jobs = 1;
};

}  // namespace cswbuild::imagebuild
