#pragma once

#include "imagebuild/base.h"
#include "imagebuild/check/exclusions.h"

namespace cswbuild::imagebuild {

/// Judges what the shipped distributions require, with the extras that they ask of each other and what the base's
/// copies require in turn. Also says who needed each exclusion, and that system site packages stay behind.
Findings check_requirements(const scanner::Environment& environment, const Exclusions& exclusions,
                            const scanner::Interpreter& interpreter, const BaseFacts& base, Memo& memo);

}  // namespace cswbuild::imagebuild
