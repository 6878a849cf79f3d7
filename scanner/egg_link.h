#pragma once

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// Adds a distribution for each `.egg-link`, unless one of that name is there.
void add_egg_links(Environment& environment, Memo& memo);

}  // namespace cswbuild::scanner
