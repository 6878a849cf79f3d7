#pragma once

#include "base/base.h"
#include "support/finding.h"
#include "support/workspace.h"

namespace cswbuild::check {

/// What the contents need of workers that nobody has described, and what therefore could not be checked.
Finding describe_assumptions(const std::vector<contents::Bundle>& bundles, const base::Base& base, bool has_own_python,
                             Workspace& workspace);

}  // namespace cswbuild::check
