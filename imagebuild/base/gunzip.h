#pragma once

#include "support/stream.h"

namespace cswbuild::imagebuild {

/// The bytes of a gzip stream, of one member or several; any other stream as it is. It uses ISA-L, which is some
/// three times as fast as the zlib behind libarchive. The source is always read to its end, so its own checks run.
std::unique_ptr<Reader> gunzipped(std::unique_ptr<Reader> source);

}  // namespace cswbuild::imagebuild
