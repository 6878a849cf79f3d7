#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace cswbuild::cluster {

// The Python of `python/`, as text.

/// A Python expression, on one line and in ASCII, that defines the functions of `start.py` and then runs `statement`.
/// `cswbuild` is the program that the modules are to call.
std::string program_expression(std::string_view statement, const fs::path& cswbuild);

/// The `cswbuild` of a text that holds such an expression, in this release's form or an earlier one's. Else empty.
fs::path program_named_in(std::string_view text);

}  // namespace cswbuild::cluster
