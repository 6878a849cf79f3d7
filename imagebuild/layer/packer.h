#pragma once

#include <optional>
#include <string>

#include "base/base.h"
#include "contents/bytecode/bytecode.h"
#include "imagebuild/layer/blob_cache.h"
#include "imagebuild/options.h"
#include "imagebuild/plan.h"
#include "registry/store.h"
#include "support/workspace.h"

namespace cswbuild::imagebuild {

struct PackedLayer {
  registry::Descriptor descriptor;
  registry::Digest diff_id;
};

/// Turns layer plans into blobs, and remembers which plan gave which. Safe to share between threads.
class Packer {
 public:
  /// What a donor made is known only on its word, so it is kept apart.
  enum class Maker : std::uint8_t { self, donor };

  Packer(const base::BaseFacts& base, contents::BytecodeSupply& bytecode, const BuildOptions& options,
         Workspace& workspace);

  /// What a plan with the same bytes gave before; the blob itself may be gone. A file is read only if
  /// its fingerprint is new, and then only if a plan of the same paths and sizes has been packed.
  std::optional<PackedLayer> recall(const LayerPlan& plan, Maker maker = Maker::self);

  /// Why a plan would have to be packed, for people.
  [[nodiscard]] std::string explain(const LayerPlan& plan) const;

  PackedLayer pack(const LayerPlan& plan, BlobCache& blobs);

  /// Packs it once more, as it is read.
  std::unique_ptr<Reader> open_anew(const LayerPlan& plan);

  /// What `pack` would give as its `diff_id`, with nothing compressed.
  registry::Digest diff_id_of(const LayerPlan& plan);

  void remember(const LayerPlan& plan, const PackedLayer& layer, Maker maker);
  [[nodiscard]] std::string_view media_type() const;
  contents::BytecodeSupply& bytecode() { return bytecode_; }

 private:
  /// One of those that are kept together, under the paths and sizes that they share.
  struct Packing {
    std::string content;
    std::string digest;
    std::uint64_t size = 0;
    std::string diff_id;
  };

  [[nodiscard]] std::string shape_of(const LayerPlan& plan, Maker maker) const;
  std::string content_of(const LayerPlan& plan);
  std::vector<Packing> packings_of(const std::string& shape);
  void write_plan(const LayerPlan& plan, const Sink& tar);
  [[nodiscard]] PackedLayer describe(registry::Digest digest, std::uint64_t size, registry::Digest diff_id) const;

  const base::BaseFacts& base_;
  contents::BytecodeSupply& bytecode_;
  BuildOptions options_;
  Workspace& workspace_;
  Fingerprint settings_;
};

}  // namespace cswbuild::imagebuild
