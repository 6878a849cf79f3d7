#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/settings/settings.h"

namespace cswbuild::cli {

/// A command line, understood.
struct Arguments {
  enum class Action { run, show_overview, show_help, show_version, show_text };

  Action action = Action::run;
  const Subcommand* command = nullptr;  ///< Never null.
  std::vector<std::string> operands;
  Assignments flags;
  std::vector<std::string> own_words;  ///< The command and its options, as they were given.
};

/// `words` are those after the program's name. Options may stand on either side of the command; all that follows
/// `--` is an operand, as is all from the start of the COMMAND of `exec`. The options of Cerebras's scripts may have
/// underscores.
Arguments parse_arguments(const std::vector<std::string>& words);

}  // namespace cswbuild::cli
