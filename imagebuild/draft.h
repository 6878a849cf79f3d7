#pragma once

#include <optional>
#include <string>
#include <vector>

#include "imagebuild/base.h"
#include "imagebuild/check/exclusions.h"
#include "imagebuild/plan.h"
#include "imagebuild/wheels/supply.h"
#include "imagebuild/workspace.h"
#include "scanner/edits.h"

namespace cswbuild::imagebuild {

/// Leaves in `environment` what is to ship: no `excluded` distribution, and no file that cannot be read. The errors
/// about its files join its findings.
Exclusions narrow_to_shipped(scanner::Environment& environment, const std::vector<std::string>& excluded,
                             Workspace& workspace);

Base read_base(std::optional<registry::Image> image, const scanner::Interpreter& interpreter, Workspace& workspace);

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
