#pragma once

#include <cstdint>

#include "support/archive/compressor.h"

namespace cswbuild::imagebuild {

/// 2000-01-01: Python's zipfile refuses dates before 1980.
constexpr std::int64_t default_epoch = 946'684'800;

struct BuildOptions {
  Compression compression = Compression::gzip;
  std::size_t max_layers = 120;
  std::int64_t epoch = default_epoch;  ///< The date of every file.
};

}  // namespace cswbuild::imagebuild
