#pragma once

#include <optional>
#include <string>

#include "scanner/interpreter.h"

namespace cswbuild::resolver {

/// The index that pip uses when nothing is set, read from the source of the venv's pip, else of the base
/// interpreter's, else of the one on `PATH`. Nothing where there is no pip.
std::optional<std::string> pip_default_index(const scanner::Environment& environment,
                                             const scanner::Interpreter& interpreter, Memo& memo);

}  // namespace cswbuild::resolver
