#pragma once

#include <vector>

#include "base/base.h"
#include "contents/exclusions.h"
#include "support/workspace.h"

namespace cswbuild::check {

/// What of the native code in `bundles` loads on this machine and would not on `base`: one finding for each package
/// and cause. It has none for a base that fails `check_base_python`.
Findings check_libraries(const std::vector<contents::Bundle>& bundles, const base::Base& base,
                         const scanner::Environment& environment, const contents::Exclusions& exclusions,
                         const scanner::Interpreter& interpreter, Workspace& workspace);

}  // namespace cswbuild::check
