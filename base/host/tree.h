#pragma once

#include <string>

#include "support/entry.h"
#include "support/walk.h"

namespace cswbuild::base {

/// The files under this machine's `folder`, if there is one, as entries under `place`. Links become what they lead to.
/// No `__pycache__` is taken.
Entries host_tree(const std::string& folder, const std::string& place, const SkipPath& skip = {}, unsigned jobs = 1);

}  // namespace cswbuild::base
