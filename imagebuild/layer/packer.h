#pragma once

#include <optional>
#include <string>

#include "base/base.h"
#include "contents/bytecode/bytecode.h"
#include "imagebuild/options.h"
#include "imagebuild/plan.h"
#include "registry/store.h"
#include "support/workspace.h"

namespace cswbuild::imagebuild {

struct PackedLayer {
  registry::Descriptor descriptor;
  registry::Digest diff_id;
};

/// Turns layer plans into blobs in the cache, and remembers which plan gave which. Safe to share between threads.
class Packer {
 public:
  Packer(const base::BaseFacts& base, contents::Bytecode& bytecode, const BuildOptions& options, Workspace& workspace);

  /// What an equal plan gave before. No file of the plan is opened; the blob itself may have left the cache since.
  std::optional<PackedLayer> recall(const LayerPlan& plan);

  /// Why `recall` found nothing, for people.
  std::string explain(const LayerPlan& plan);

  PackedLayer pack(const LayerPlan& plan);

  [[nodiscard]] bool has_blob(const PackedLayer& layer) const;
  [[nodiscard]] registry::Blob blob(const PackedLayer& layer) const;

  /// Whether the cache holds the right bytes for a layer. Wrong ones are discarded.
  bool check_blob(const PackedLayer& layer);

 private:
  [[nodiscard]] std::string record_name(const LayerPlan& plan) const;
  [[nodiscard]] fs::path blob_path(const PackedLayer& layer) const;
  [[nodiscard]] PackedLayer describe(registry::Digest digest, std::uint64_t size, registry::Digest diff_id) const;

  const base::BaseFacts& base_;
  contents::Bytecode& bytecode_;
  BuildOptions options_;
  Workspace& workspace_;
  Fingerprint settings_;
};

}  // namespace cswbuild::imagebuild
