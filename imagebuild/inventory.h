#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "imagebuild/plan.h"
#include "registry/oci.h"
#include "scanner/edits.h"

namespace cswbuild::imagebuild {

struct InventoryPackage {
  std::string version;
  std::string license;
  std::vector<std::string> needs;  ///< The image's packages that it requires, extras aside.

  /// The hand edits, as RECORD spells them, with the SHA-256 of what ships in hex.
  std::map<std::string, std::string> modified;
};

struct InventoryLayer {
  std::string name;
  std::vector<std::string> packages;
};

/// What an image says of itself, in one label of its config. It depends on nothing that the layers do not.
struct Inventory {
  std::string python;
  std::string base;  ///< The digest of its manifest, or "host".
  std::map<std::string, InventoryPackage> packages;
  std::size_t base_layers = 0;
  std::vector<InventoryLayer> layers;  ///< Those that follow the base's.

  /// Nothing for an image that cswbuild did not make.
  static std::optional<Inventory> read(const registry::ImageConfig& config);
  void write(registry::ImageConfig& config) const;
};

/// The packages that `plans` hold. `memo` must know the hashes of the edited files.
std::map<std::string, InventoryPackage> list_packages(const scanner::Environment& environment,
                                                      const scanner::Edits& edits, const std::vector<LayerPlan>& plans,
                                                      const pyspec::Target& target, Memo& memo);

}  // namespace cswbuild::imagebuild
