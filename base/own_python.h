#pragma once

#include "base/base.h"

namespace cswbuild::base {

/// Where an environment brings its own Python, that is the one that runs the image, whatever the base has.
void adopt_own_python(const scanner::Environment& environment, const scanner::Interpreter& interpreter, Base& base);

}  // namespace cswbuild::base
