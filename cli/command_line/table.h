#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands/commands.h"

namespace cswbuild::cli {

struct Example {
  std::string_view purpose;
  std::string_view command_line;
};

/// One command. Its parser, its help, its manual entry and its completion come from this.
struct Subcommand {
  std::string_view name;
  std::string_view summary;
  std::string_view details;   ///< A paragraph: what the operands are, and what is printed.
  std::string_view operands;  ///< For the help: "SRC DST".
  std::size_t least_operands = 0;
  std::size_t most_operands = 0;
  std::vector<Forms> operand_forms;  ///< What completion offers for each operand in turn.
  std::vector<Group> groups;         ///< The options that it takes.

  /// The options of `build` that its help explains. The others are only named there. If empty, all are explained.
  std::vector<std::string_view> featured;

  std::vector<Example> examples;
  void (*function)(const Call&) = nullptr;

  /// In place of `function`, for a command about a job. It runs before any setting is read, and returns the rest of
  /// the work, which is empty if the job needs none.
  std::function<void(const Call&)> (*prepare)(const Invocation& invocation, Report& report) = nullptr;

  /// In place of `function`, for a command that prints a fixed text whatever the settings say.
  std::string (*text)(const std::vector<std::string>& operands) = nullptr;

  /// "cswbuild copy [OPTIONS] SRC DST".
  [[nodiscard]] std::string usage() const;

  [[nodiscard]] bool takes(const Option& option) const;

  /// Whether it takes `option`, and that is one which its users should read about.
  [[nodiscard]] bool features(const Option& option) const;
};

/// The first is the one that runs when none is named.
const std::vector<Subcommand>& all_commands();

/// What the adapter calls from inside a job. It is not among `all_commands`, so help and completion do not offer it.
const Subcommand& pre_step_command();

}  // namespace cswbuild::cli
