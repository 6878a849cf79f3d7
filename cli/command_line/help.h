#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "cli/command_line/table.h"

namespace cswbuild::cli {

/// `text` in lines of at most `width`, broken at spaces. `first` starts the first line, and as many spaces the others.
std::string wrapped(std::string_view first, std::string_view text, std::size_t width);

/// For `cswbuild --help`: the commands, then the options and examples of the one that runs when none is named.
std::string overview_help();

/// For `cswbuild COMMAND --help`.
std::string command_help(const Subcommand& command);

}  // namespace cswbuild::cli
