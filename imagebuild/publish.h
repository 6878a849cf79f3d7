#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "imagebuild/delivery.h"
#include "imagebuild/draft.h"
#include "imagebuild/inventory.h"
#include "imagebuild/options.h"
#include "registry/referrers.h"

namespace cswbuild::imagebuild {

/// Moves the entries of `draft` into layers. Fails if the base leaves room for none.
std::vector<LayerPlan> plan_image(Draft& draft, const std::set<std::string>& edited, std::size_t max_layers);

struct PublishedImage {
  registry::Digest digest;
  std::string tag;  ///< Derived from the digest, and always set.
  std::vector<PublishedLayer> layers;
  std::uint64_t uploaded_bytes = 0;
  scanner::Edits edits;
  std::optional<Inventory> inventory;
  std::vector<registry::Descriptor> referrers;
  Findings findings;
  std::set<const registry::Store*> new_in;  ///< The destinations that did not have it yet.
};

/// Makes a document about an image, such as its SBOM.
using Describe = std::function<registry::Attachment(const registry::RawManifest&, const Inventory&)>;

/// Packs the layers that changed, sends each destination the blobs that it lacks, and the manifest last.
/// What `describe` makes, if it is set, is attached to the image.
PublishedImage publish(Draft draft, const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                       const Route& route, const BuildOptions& options, Workspace& workspace,
                       const Describe& describe = {});

/// The same for a draft that was read from a snapshot, and so has its bytecode and its inventory already.
PublishedImage publish_finished(Draft draft, const Inventory& inventory, const Route& route,
                                const BuildOptions& options, Workspace& workspace);

}  // namespace cswbuild::imagebuild
