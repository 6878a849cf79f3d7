#pragma once

#include "imagebuild/base/image_tree.h"
#include "support/stream.h"

namespace cswbuild::imagebuild {

/// Lays a tar archive, plain, gzip or zstd, over `tree`. It reads `blob` to the end, and writes nothing to disk.
void apply_layer(Reader& blob, ImageTree& tree);

}  // namespace cswbuild::imagebuild
