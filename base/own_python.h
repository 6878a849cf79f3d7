#pragma once

#include "base/base.h"
#include "contents/scaffolding.h"
#include "scanner/interpreter.h"

namespace cswbuild::base {

/// A prefix that has its own interpreter, as a conda environment does, runs on that and sees no package of the base.
void adopt_own_python(const contents::PrefixLayout& layout, Base& base);

/// The same for an environment, if it has its own.
void adopt_own_python(const scanner::Environment& environment, const scanner::Interpreter& interpreter, Base& base);

}  // namespace cswbuild::base
