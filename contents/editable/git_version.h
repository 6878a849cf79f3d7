#pragma once

#include "contents/editable/source_walk.h"

namespace cswbuild::contents {

/// A warning if a module among `entries` asks git about its checkout as it is imported, which is how a project may
/// learn its own version. The checkout does not ship, so on a worker that import fails or gives another answer.
Findings check_version_from_git(const Placement& placement, const Entries& entries, Memo& memo, unsigned jobs);

}  // namespace cswbuild::contents
