#pragma once

#include <functional>
#include <vector>

#include "registry/oci.h"

namespace cswbuild::registry {

using FindManifest = std::function<std::optional<RawManifest>(const Digest&)>;

/// All that a manifest or an index leads to, and all that its referrers do, each thing once.
struct ImageTree {
  static constexpr int max_depth = 4;
  static constexpr std::size_t max_manifests = 1000;

  RawManifest root;
  Referrers referrers;
  std::vector<RawManifest> children;  ///< What indexes list. Each comes after those that it lists.
  std::vector<Descriptor> configs;
  std::vector<Descriptor> layers;          ///< Without foreign ones, which no store holds.
  std::vector<Descriptor> attached_blobs;  ///< Those of the referrers.
  std::vector<Digest> missing;             ///< Manifests that are listed, and that `find` did not have.

  static ImageTree walk(RawManifest root, const FindManifest& find);

  /// Adds referrers, and all that they lead to.
  void attach(Referrers more, const FindManifest& find);

  /// The layers, then the rest.
  [[nodiscard]] std::vector<Descriptor> blobs() const;
};

}  // namespace cswbuild::registry
