#pragma once

#include <vector>

#include "imagebuild/base.h"
#include "imagebuild/workspace.h"

namespace cswbuild::imagebuild {

/// What of the native code in `bundles` loads on this machine and would not on `base`: one finding for each package
/// and cause. It has none for the host base, which is made of what that code loads, nor for a base that fails
/// `check_base_python`.
Findings check_libraries(const std::vector<Bundle>& bundles, const Base& base, const scanner::Environment& environment,
                         const scanner::Interpreter& interpreter, Workspace& workspace);

}  // namespace cswbuild::imagebuild
