#pragma once

#include <string_view>

#include "resolver/mirror/requirements_file.h"

namespace cswbuild::resolver {

/// Throws for a line that no wheel can be found for, with the code `no_wheel_to_mirror`. No message quotes the line,
/// which may hold a URL with a password.
Pin parse_pin(std::string_view line);

Error unusable_line(const std::string& message, std::string hint);

}  // namespace cswbuild::resolver
