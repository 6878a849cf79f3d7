#pragma once

#include "base/base.h"
#include "contents/exclusions.h"
#include "scanner/outside.h"

namespace cswbuild::check {

/// Judges what the shipped distributions require, with the extras that they ask of each other and what the base's
/// copies require in turn. Also says who needed each exclusion, and which packages stay `outside`.
Findings check_requirements(const scanner::Environment& environment, const contents::Exclusions& exclusions,
                            const scanner::OutsidePackages& outside, const scanner::Interpreter& interpreter,
                            const base::BaseFacts& base);

}  // namespace cswbuild::check
