#pragma once

#include <string>
#include <vector>

#include "cli/command_line/table.h"

namespace cswbuild::cli {

/// A parsed command line.
struct Arguments : Invocation {
  enum class Action { run, show_overview, show_help, show_version, show_text };

  Action action = Action::run;
  const Subcommand* command = nullptr;  ///< Never null.
};

/// `words` are those after the program's name. Options may stand on either side of the command. `sort_words` lists
/// their spellings.
Arguments parse_arguments(const std::vector<std::string>& words);

}  // namespace cswbuild::cli
