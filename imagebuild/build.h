#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "imagebuild/base.h"
#include "imagebuild/check/exclusions.h"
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

/// The hand edits that ship: none of a package that comes from a wheel.
scanner::Edits find_shipped_edits(const scanner::Environment& environment, const std::vector<std::string>& from_wheels,
                                  Workspace& workspace);

}  // namespace cswbuild::imagebuild
