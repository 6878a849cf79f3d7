#pragma once

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// Finds the installs that are under way, paused or cut short. Where a copy by hand would look the same, the finding is
/// a warning.
Findings find_unfinished_installs(const Environment& environment);

}  // namespace cswbuild::scanner
