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

/// Gives such a base a report. Unless that is in doubt, wheels must fit its glibc, and a library that it lacks is no
/// longer assumed. Its other libraries are not added, so that a snapshot still brings all that it would without.
void adopt_report(std::shared_ptr<const ReportedSystem> system, Base& base);

/// A base that has a report, with the very libraries of that. They come before those that a snapshot brings.
Base as_reported(Base base);

}  // namespace cswbuild::base
