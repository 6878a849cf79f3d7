#pragma once

#include "base/image_files.h"
#include "contents/activation.h"
#include "support/workspace.h"

namespace cswbuild::check {

// What can be seen of a loader's needs without running anything. All are warnings, since no loader need meet them.

/// The programs that the `#!` lines in the venv's `bin` name, and that the image lacks.
Findings check_scripts(const std::vector<contents::Bundle>& bundles, base::ImageFiles& image, Memo& memo);

/// The small files that ship with the venv's own path in them. Those that a published wheel had are not read.
Findings check_venv_paths(const scanner::Environment& environment, const std::vector<contents::Bundle>& bundles,
                          Workspace& workspace);

/// The variables that somebody added to `bin/activate`, and that the image does not get.
Findings check_activation(const scanner::Environment& environment, const std::vector<contents::Addition>& additions,
                          Memo& memo);

/// Those of `left_out` that no addition ships.
Findings check_left_out(const std::vector<contents::LeftOut>& left_out,
                        const std::vector<contents::Addition>& additions);

/// Names the variables that an activation sets and that do not ship, unless they are added.
Findings check_activation(const contents::Activation& activation, const scanner::Environment& environment,
                          const std::vector<contents::Addition>& additions);

}  // namespace cswbuild::check
