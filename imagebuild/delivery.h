#pragma once

#include <vector>

#include "imagebuild/layer/packer.h"
#include "imagebuild/publish.h"

namespace cswbuild::imagebuild {

struct DeliveredLayer {
  PublishedLayer published;
  registry::Digest diff_id;
};

/// Sees to it that every destination has the base's layers and the planned ones, and returns them in that order.
/// A layer is packed only if no earlier build packed it, or if a destination lacks it and the cache does too.
/// Each is sent as soon as it is ready, while others are still being packed.
std::vector<DeliveredLayer> deliver_layers(const base::Base& base, const std::vector<LayerPlan>& plans,
                                           contents::Bytecode& bytecode, const std::vector<Destination>& destinations,
                                           const BuildOptions& options, Workspace& workspace);

}  // namespace cswbuild::imagebuild
