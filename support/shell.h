#pragma once

#include <string>
#include <string_view>

#include "support/process.h"

namespace cswbuild::inline support {

/// An argument as a POSIX shell reads it back: in quotes only if it needs them.
std::string shell_word(std::string_view word);

/// `command` as a POSIX shell reads it: each word comes out as it went in.
std::string shell_line(const Command& command);

}  // namespace cswbuild::inline support
