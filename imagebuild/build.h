#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "imagebuild/base.h"
#include "imagebuild/check/exclusions.h"
#include "imagebuild/inventory.h"
#include "imagebuild/plan.h"
#include "imagebuild/workspace.h"
#include "resolver/resolution.h"
#include "scanner/edits.h"

namespace cswbuild::imagebuild {

/// Leaves in `environment` what is to ship: no `excluded` distribution, and no file that cannot be read. The errors
/// about its files join its findings.
Exclusions narrow_to_shipped(scanner::Environment& environment, const std::vector<std::string>& excluded,
                             Workspace& workspace);

/// What the venv goes on top of.
struct Base {
  std::optional<registry::Image> image;  ///< Unset for `host`.
  BaseFacts facts;
};

Base read_base(std::optional<registry::Image> image, const scanner::Interpreter& interpreter, Workspace& workspace);

/// Where packages' bytes come from.
enum class Source {
  venv,
  automatic,  ///< The venv, but a published wheel where the installed build cannot run on the base.
  wheels,     ///< A published wheel wherever there is one.
};

/// How to come by wheels. Nothing is called unless one is wanted.
struct WheelSupply {
  Source source = Source::venv;
  bool require_wheels = false;    ///< Whether, under `Source::wheels`, a package without one is an error.
  scanner::Edits verified_edits;  ///< Those that the installed RECORD does not show.
  std::function<const resolver::Resolution&()> resolution;        ///< Waits for the indexes.
  std::function<fs::path(const resolver::PublishedFile&)> fetch;  ///< Entries keep it, and call it on many threads.
};

/// All that is decided before anything is packed.
struct Draft {
  Base base;
  std::vector<HostLayer> host_layers;
  std::vector<Bundle> bundles;
  std::vector<std::string> from_wheels;  ///< The packages that do not ship from the venv, sorted.
  Findings findings;                     ///< With an error among them, the image would not work.
};

Draft draft_image(const scanner::Environment& environment, const Exclusions& exclusions,
                  const scanner::Interpreter& interpreter, Base base, Workspace& workspace,
                  const WheelSupply& supply = {});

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
};

struct Destination {
  std::shared_ptr<registry::Store> store;
  std::vector<std::string> tags;
};

/// Packs the layers that changed, sends each destination the blobs that it lacks, and the manifest last.
PublishedImage publish(Draft draft, const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                       const std::vector<Destination>& destinations, const BuildOptions& options, Workspace& workspace);

}  // namespace cswbuild::imagebuild
