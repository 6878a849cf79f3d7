#pragma once

#include "imagebuild/base/image_tree.h"

namespace cswbuild::imagebuild {

/// The facts of an image whose layers are all in `tree`.
BaseFacts image_facts(ImageTree& tree, const registry::ImageConfig& config, pyspec::MinorVersion python,
                      bool free_threaded);

}  // namespace cswbuild::imagebuild
