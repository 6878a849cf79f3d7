#pragma once

#include <string>

#include "cli/commands.h"

namespace cswbuild::cli {

/// For `cswbuild --help`: the commands, then the options and examples of the one that runs when none is named.
std::string overview_help();

/// For `cswbuild COMMAND --help`.
std::string command_help(const Subcommand& command);

}  // namespace cswbuild::cli
