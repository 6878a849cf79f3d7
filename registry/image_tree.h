#pragma once

#include <functional>
#include <vector>

#include "registry/oci.h"

namespace cswbuild::registry {

/// All that a manifest or an index leads to, each thing once.
struct ImageTree {
  static constexpr int max_depth = 4;
  static constexpr std::size_t max_manifests = 1000;

  RawManifest root;
  std::vector<RawManifest> children;  ///< Each comes after those that it lists.
  std::vector<Descriptor> configs;
  std::vector<Descriptor> layers;  ///< Without foreign ones, which no store holds.
  std::vector<Digest> missing;     ///< Manifests that are listed, and that `find` did not have.

  static ImageTree walk(RawManifest root, const std::function<std::optional<RawManifest>(const Digest&)>& find);

  /// The layers, then the configs.
  [[nodiscard]] std::vector<Descriptor> blobs() const;
};

}  // namespace cswbuild::registry
