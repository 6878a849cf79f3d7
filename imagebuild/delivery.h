#pragma once

#include <vector>

#include "imagebuild/donors.h"
#include "imagebuild/layer/packer.h"

namespace cswbuild::imagebuild {

struct PublishedLayer {
  registry::Descriptor descriptor;
  std::string name;  ///< For people: "numpy", "small packages 3", "base".
  std::vector<std::string> packages;
  registry::Transfer transfer = registry::Transfer::present;  ///< The most work that any store needed.
  std::string rebuilt_because;                                ///< Empty where it was not packed in this run.
};

struct Destination {
  std::shared_ptr<registry::Store> store;
  std::vector<std::string> tags;
  bool is_registry = false;

  /// If set, it is called once the store has the image, and is told whether the store had it before this build. It
  /// returns false if a prune has removed the image meanwhile, which is then published again.
  std::function<bool(const registry::Digest& image, bool was_there)> claim;
};

/// Where an image goes, and where finished layers may come from.
struct Route {
  std::vector<Destination> destinations;
  std::vector<Donor> donors;
  std::function<void(const registry::Digest&)> announce;  ///< If set, it hears of the image before a destination does.
};

struct DeliveredLayer {
  PublishedLayer published;
  registry::Digest diff_id;
};

/// Sees to it that every destination has the base's layers and the planned ones, and returns them in that order.
/// A layer is packed only if no earlier build packed it, or if a destination lacks it and the cache and the donors do
/// too. Each is sent as soon as it is ready, while others are still being packed. The cache keeps none that a registry
/// has.
std::vector<DeliveredLayer> deliver_layers(const base::Base& base, const std::vector<LayerPlan>& plans, Packer& packer,
                                           const Route& route, Workspace& workspace, Findings& findings);

}  // namespace cswbuild::imagebuild
