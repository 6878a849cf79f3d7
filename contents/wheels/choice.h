#pragma once

#include "contents/wheels/install.h"
#include "contents/wheels/supply.h"
#include "support/workspace.h"

namespace cswbuild::contents {

struct WheelChoice {
  WheelInstalls installs;
  Findings findings;
};

/// For `Source::wheels`: a wheel for each distribution that has one, and a warning for each of the others.
WheelChoice choose_all_wheels(const scanner::Environment& environment, const pyspec::Target& target,
                              const WheelSupply& supply, Workspace& workspace);

/// For `Source::automatic`: another build of each unedited package that has an error among `faults`.
WheelChoice choose_swaps(const Findings& faults, const scanner::Environment& environment, const pyspec::Target& target,
                         const WheelSupply& supply, Workspace& workspace);

/// Takes back the swaps whose packages still have an error among `faults`, and says whether there were any.
bool undo_failed_swaps(WheelChoice& choice, const Findings& faults);

/// For each swap, which of the venv's `faults` it cured.
Findings describe_swaps(const WheelInstalls& installs, const Findings& faults);

}  // namespace cswbuild::contents
