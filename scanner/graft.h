#pragma once

#include <set>

#include "scanner/outside.h"

namespace cswbuild::scanner {

/// Makes the `chosen` among the `outside` packages the environment's own, which must have none of their names. One that
/// conda installed brings along the packages of libraries that it depends on. Returns what is wrong with them.
Findings graft_packages(Environment& environment, const OutsidePackages& outside, const std::set<std::string>& chosen,
                        Memo& memo, unsigned jobs);

}  // namespace cswbuild::scanner
