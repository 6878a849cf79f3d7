#pragma once

#include <optional>
#include <string>

#include "imagebuild/base.h"
#include "imagebuild/bytecode/bytecode.h"
#include "imagebuild/plan.h"
#include "imagebuild/workspace.h"
#include "registry/store.h"

namespace cswbuild::imagebuild {

struct PackedLayer {
  registry::Descriptor descriptor;
  registry::Digest diff_id;
};

/// Turns layer plans into blobs in the cache, and remembers which plan gave which. Safe to share between threads.
class Packer {
 public:
  Packer(const BaseFacts& base, Bytecode& bytecode, const BuildOptions& options, Workspace& workspace);

  /// What an equal plan gave before. No file of the plan is opened; the blob itself may have left the cache since.
  std::optional<PackedLayer> recall(const LayerPlan& plan);

  /// Why `recall` found nothing, for people.
  std::string explain(const LayerPlan& plan);

  /// Waits for a free core.
  PackedLayer pack(const LayerPlan& plan);

  [[nodiscard]] bool has_blob(const PackedLayer& layer) const;
  [[nodiscard]] registry::Blob blob(const PackedLayer& layer) const;

  /// Whether the cache holds the right bytes for a layer. Wrong ones are discarded.
  bool check_blob(const PackedLayer& layer);

 private:
  [[nodiscard]] std::string record_name(const LayerPlan& plan) const;
  [[nodiscard]] fs::path blob_path(const PackedLayer& layer) const;
  [[nodiscard]] PackedLayer describe(registry::Digest digest, std::uint64_t size, registry::Digest diff_id) const;

  const BaseFacts& base_;
  Bytecode& bytecode_;
  BuildOptions options_;
  Workspace& workspace_;
  Fingerprint settings_;
  Cores cores_;
};

}  // namespace cswbuild::imagebuild
