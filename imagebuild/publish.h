#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "imagebuild/draft.h"
#include "imagebuild/inventory.h"
#include "imagebuild/options.h"
#include "registry/referrers.h"

namespace cswbuild::imagebuild {

/// Moves the entries of `draft` into layers. Fails if the base leaves room for none.
std::vector<LayerPlan> plan_image(Draft& draft, std::size_t max_layers);

struct PublishedLayer {
  registry::Descriptor descriptor;
  std::string name;  ///< For people: "numpy", "small packages 3", "base".
  std::vector<std::string> packages;
  registry::Transfer transfer = registry::Transfer::present;  ///< The most work that any store needed.
  std::string rebuilt_because;                                ///< Empty where it was not packed in this run.
};

struct PublishedImage {
  registry::Digest digest;
  std::string tag;  ///< Derived from the digest, and always set.
  std::vector<PublishedLayer> layers;
  std::uint64_t uploaded_bytes = 0;
  scanner::Edits edits;
  std::optional<Inventory> inventory;
  std::vector<registry::Descriptor> referrers;
};

struct Destination {
  std::shared_ptr<registry::Store> store;
  std::vector<std::string> tags;
};

/// Makes a document about an image, such as its SBOM.
using Describe = std::function<registry::Attachment(const registry::RawManifest&, const Inventory&)>;

/// Packs the layers that changed, sends each destination the blobs that it lacks, and the manifest last.
/// What `describe` makes, if it is set, is attached to the image.
PublishedImage publish(Draft draft, const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                       const std::vector<Destination>& destinations, const BuildOptions& options, Workspace& workspace,
                       const Describe& describe = {});

}  // namespace cswbuild::imagebuild
