#pragma once

#include <set>
#include <string>
#include <vector>

#include "contents/contents.h"

namespace cswbuild::imagebuild {

/// A worker unpacks again every layer above one that changed, so layers are in the order of how seldom they do.
enum class Tier : std::uint8_t {
  groundwork,
  binaries,  ///< The large files of packages with native code.
  system,    ///< Libraries and programs from this machine.
  data,      ///< The other files of those packages, where they are many, but for Python's.
  code,
  scaffolding,
  small_packages,
  loose_files,
  edits,
  own_code,
};

/// The entries of one layer, sorted by path.
struct LayerPlan {
  std::string name;
  std::vector<std::string> packages;
  Entries entries;
  Tier tier = Tier::groundwork;
};

/// The names of the layer with the files that every venv has, and of one into which several were merged.
constexpr const char* scaffolding_layer_name = "scaffolding";
constexpr const char* merged_layer_name = "the rest";

/// From this size, a file that is no Python source is taken for one that nobody edits.
constexpr std::uint64_t large_file_size = 1 * MiB;

/// From this many in a layer, the memory that work on its entries has freed is worth giving back.
constexpr std::size_t many_entries = 5000;

/// Deals the bundles into at most `most_layers` layers, which must be one or more, in the order of their tiers. The
/// `edited` paths get a layer of their own. While there is room, a package's layers depend on that package alone.
std::vector<LayerPlan> plan_layers(std::vector<contents::Bundle> bundles, const std::set<std::string>& edited,
                                   std::size_t most_layers);

/// There must be two or more.
void merge_last_two(std::vector<LayerPlan>& layers);

}  // namespace cswbuild::imagebuild
