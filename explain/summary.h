#pragma once

#include "imagebuild/build.h"

namespace cswbuild::explain {

/// An image as its manifest and config tell it. No layer is read. Without an inventory its layers have no names.
imagebuild::PublishedImage summarise(const registry::Image& image);

/// A store that claims every blob and keeps nothing: publishing to it tells what an image would be.
std::shared_ptr<registry::Store> rehearsal_store();

}  // namespace cswbuild::explain
