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

  /// What a plan with the same bytes gave before; the blob itself may have left the cache since. A file is read only if
  /// its fingerprint is new, and then only if a plan of the same paths and sizes has been packed.
  std::optional<PackedLayer> recall(const LayerPlan& plan);

  /// Why a plan would have to be packed, for people. Ask before `recall`.
  std::string explain(const LayerPlan& plan);

  PackedLayer pack(const LayerPlan& plan);

  [[nodiscard]] bool has_blob(const PackedLayer& layer) const;
  [[nodiscard]] registry::Blob blob(const PackedLayer& layer) const;

  /// Whether the cache holds the right bytes for a layer. Wrong ones are discarded.
  bool check_blob(const PackedLayer& layer);

 private:
  /// One of those that are kept together, under the paths and sizes that they share.
  struct Packing {
    std::string content;
    std::string digest;
    std::uint64_t size = 0;
    std::string diff_id;
  };

  [[nodiscard]] std::string shape_of(const LayerPlan& plan) const;
  std::string content_of(const LayerPlan& plan);
  std::vector<Packing> packings_of(const std::string& shape);
  void remember(const LayerPlan& plan, const PackedLayer& layer);
  [[nodiscard]] fs::path blob_path(const PackedLayer& layer) const;
  [[nodiscard]] PackedLayer describe(registry::Digest digest, std::uint64_t size, registry::Digest diff_id) const;

  const base::BaseFacts& base_;
  contents::Bytecode& bytecode_;
  BuildOptions options_;
  Workspace& workspace_;
  Fingerprint settings_;
};

}  // namespace cswbuild::imagebuild
