#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/base.h"
#include "contents/exclusions.h"
#include "contents/wheels/supply.h"
#include "imagebuild/plan.h"
#include "scanner/edits.h"
#include "support/workspace.h"

namespace cswbuild::imagebuild {

/// Leaves in `environment` what is to ship: no `excluded` distribution, and no file that cannot be read. The errors
/// about its files join its findings.
contents::Exclusions narrow_to_shipped(scanner::Environment& environment, const std::vector<std::string>& excluded,
                                       Workspace& workspace);

base::Base read_base(std::optional<registry::Image> image, const scanner::Interpreter& interpreter,
                     Workspace& workspace);

/// All that is decided before anything is packed.
struct Draft {
  base::Base base;
  std::vector<base::HostLayer> host_layers;
  std::vector<contents::Bundle> bundles;
  std::vector<std::string> from_wheels;  ///< The packages that do not ship from the venv, sorted.
  Findings findings;                     ///< With an error among them, the image would not work.
};

Draft draft_image(const scanner::Environment& environment, const contents::Exclusions& exclusions,
                  const scanner::Interpreter& interpreter, base::Base base, Workspace& workspace,
                  const contents::WheelSupply& supply = {});

/// The hand edits that ship: none of a package that comes from a wheel.
scanner::Edits find_shipped_edits(const scanner::Environment& environment, const std::vector<std::string>& from_wheels,
                                  Workspace& workspace);

}  // namespace cswbuild::imagebuild
