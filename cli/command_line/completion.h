#pragma once

#include <string>
#include <vector>

namespace cswbuild::cli {

/// completion.sh, and the table of commands and options that it reads. `operands` may name the shell.
std::string completion_script(const std::vector<std::string>& operands);

}  // namespace cswbuild::cli
