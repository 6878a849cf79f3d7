#pragma once

#include "base/base.h"
#include "scanner/interpreter.h"
#include "support/cache/memo.h"

namespace cswbuild::base {

/// Whether every worker has the library of this name, as the manylinux policy lets a wheel assume.
bool is_assumed_library(std::string_view name);

/// The base of a snapshot for which none is named: the venv's version of Python, a shell, and the assumed libraries.
/// Their versions are not known, so this machine's copies stand for them.
Base unknown_base(const scanner::Interpreter& interpreter, Memo& memo);

}  // namespace cswbuild::base
