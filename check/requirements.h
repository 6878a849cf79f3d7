#pragma once

#include "base/base.h"
#include "contents/exclusions.h"

namespace cswbuild::check {

/// Judges what the shipped distributions require, with the extras that they ask of each other and what the base's
/// copies require in turn. Also says who needed each exclusion, and that system site packages stay behind.
Findings check_requirements(const scanner::Environment& environment, const contents::Exclusions& exclusions,
                            const scanner::Interpreter& interpreter, const base::BaseFacts& base, Memo& memo);

}  // namespace cswbuild::check
