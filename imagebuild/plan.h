#pragma once

#include <string>
#include <vector>

#include "contents/contents.h"

namespace cswbuild::imagebuild {

/// The entries of one layer, sorted by path.
struct LayerPlan {
  std::string name;
  std::vector<std::string> packages;
  Entries entries;
};

/// Deals the bundles into at most `most_layers` layers, which must be one or more, from the least to the most
/// likely to change. While there is room, a package's layer depends on its own name and size alone, so adding a
/// package moves no other.
std::vector<LayerPlan> plan_layers(std::vector<contents::Bundle> bundles, std::size_t most_layers);

/// There must be two or more.
void merge_last_two(std::vector<LayerPlan>& layers);

}  // namespace cswbuild::imagebuild
