#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cswbuild::check {

/// The names of the variables that one line of a shell script exports.
std::vector<std::string> exported_in_line(std::string_view line);

}  // namespace cswbuild::check
