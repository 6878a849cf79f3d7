#include "cli/command_line/completion.h"

#include <fmt/format.h>

#include "cli/command_line/table.h"
#include "support/error.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

constexpr std::string_view completion_functions =
#include "embedded/command_line/completion.sh.inc"
    ;

/// One case of `_cswbuild_look_up`.
template <class Words>
std::string completion_row(std::string_view kind, std::string_view key, const Words& words) {
  return fmt::format("    '{} {}') found='{}' ;;\n", kind, key, fmt::join(words, " "));
}

std::string rows_of_command(const Subcommand& command) {
  std::vector<std::string> flags{"--help"};
  std::vector<std::string> opposites;
  for (const Option& option : all_options()) {
    if (command.takes(option)) {
      flags.push_back(option.flag());
      if (option.kind == Option::Kind::boolean) {
        opposites.push_back(option.opposite_flag());
      }
    }
  }
  std::string rows =
      completion_row("options", command.name, flags) + completion_row("opposites", command.name, opposites);
  for (std::size_t i = 0; i < command.operand_forms.size(); ++i) {
    rows += completion_row("operand", fmt::format("{} {}", command.name, i + 1), command.operand_forms[i]);
  }
  return rows;
}

std::string rows_of_option(const Option& option) {
  if (option.kind == Option::Kind::boolean) {
    return completion_row("switch", option.flag(), Forms{"true", "false"});
  }
  Forms forms = option.forms.empty() ? option.choices : option.forms;
  if (forms.empty()) {
    forms = {option.value_name};
  }
  return completion_row("value", option.flag(), forms) +
         (option.short_flag != '\0' ? completion_row("value", std::string{'-', option.short_flag}, forms) : "");
}

}  // namespace

std::string completion_script(const std::vector<std::string>& operands) {
  if (!operands.empty() && operands.front() != "bash") {
    throw Error(Failure::usage, fmt::format("there is no completion for `{}`", operands.front()),
                "only bash has one: `source <(cswbuild completion bash)`");
  }
  Forms names;
  names.reserve(all_commands().size());
  std::string rows;
  for (const Subcommand& command : all_commands()) {
    names.push_back(command.name);
    rows += rows_of_command(command);
  }
  for (const Option& option : all_options()) {
    rows += rows_of_option(option);
  }
  rows += completion_row("operand", "help 1", names);
  return replace_all(completion_functions, "    # `cswbuild completion` puts the table here.\n", rows);
}

}  // namespace cswbuild::cli
