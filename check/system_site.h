#pragma once

#include <map>
#include <string>

#include "scanner/interpreter.h"

namespace cswbuild::check {

/// The versions, by normalised name, of the distributions that `include-system-site-packages` lets a venv see:
/// those of the user's site folder, and those of the interpreter's. One that cannot be read is passed over.
std::map<std::string, std::string> system_site_versions(const scanner::Interpreter& interpreter, Memo& memo);

}  // namespace cswbuild::check
