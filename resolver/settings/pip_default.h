#pragma once

#include <optional>
#include <string>

#include "scanner/interpreter.h"

namespace cswbuild::resolver {

/// The index that pip uses when nothing is set, as the venv's Python finds it, or else the `python3` on `PATH`.
/// Nothing where there is no pip.
std::optional<std::string> pip_default_index(const scanner::Environment& environment,
                                             const scanner::Interpreter& interpreter, Memo& memo);

}  // namespace cswbuild::resolver
