#pragma once

#include <string>
#include <vector>

#include "base/base.h"
#include "contents/cpu_only.h"
#include "scanner/edits.h"
#include "support/workspace.h"

namespace cswbuild::imagebuild {

/// All that is decided before anything is packed.
struct Draft {
  base::Base base;
  std::vector<base::HostLayer> host_layers;
  std::vector<contents::Bundle> bundles;
  std::vector<contents::Addition> additions;
  std::optional<contents::Slimming> slimming;  ///< What `--cpu-only` did.
  std::vector<std::string> from_wheels;        ///< The packages that do not ship from the venv, sorted.
  std::set<std::string> withheld;  ///< The files that hold a credential and do not ship, as entries spell them.
};

/// Those that a runtime gives a process on the base alone, as `NAME=VALUE`.
std::vector<std::string> base_variables(const base::Base& base);

/// The base's and the added ones, as `NAME=VALUE`.
std::vector<std::string> variables_of(const Draft& draft);

/// The same, as the image has them: with the venv on `PATH`.
std::vector<std::string> image_variables(const Draft& draft);

/// The hand edits that ship: none of a package that comes from a wheel, of a file that is left out, or of a library
/// that has a stand-in. It does not look at the draft's bundles.
scanner::Edits find_shipped_edits(const Draft& draft, const scanner::Environment& environment, Workspace& workspace,
                                  const scanner::FileChoice& is_chosen = {});

}  // namespace cswbuild::imagebuild
