#include "cli/help.h"

#include <fmt/core.h>

#include "support/text.h"

namespace cswbuild::cli {
namespace {

constexpr std::size_t help_width = 100;
constexpr std::size_t help_indent = 36;

constexpr std::string_view help_footer = R"(
Settings:
  Each option is also a variable (CSWBUILD_CACHE_DIR) and a key (cache-dir) of
  $XDG_CONFIG_HOME/cswbuild/config.yaml and /etc/cswbuild/config.yaml, strongest first.
  --no-offline, --cache and the like switch off what one of those switched on.
  CSWBUILD_USERNAME and CSWBUILD_PASSWORD log in to the target registry.

Exit status:
  0 done   1 could not finish   2 wrong call or setting   3 the venv would not work on the workers
)";

std::string help_row(std::string_view term, std::string_view description) {
  std::string rows;
  std::string line = fmt::format("  {:<{}}", term, help_indent - 3);
  for (const std::string_view word : split(description, " ")) {
    if (line.size() + 1 + word.size() > help_width) {
      rows += line + "\n";
      line.assign(help_indent - 1, ' ');
    }
    line += fmt::format(" {}", word);
  }
  return rows + line + "\n";
}

std::string option_row(const Option& option) {
  std::string value(option.choices.empty() ? option.value_name : "");
  for (const std::string_view choice : option.choices) {
    value += fmt::format("{}{}", value.empty() ? "" : "|", choice);
  }
  std::string fallback(option.default_value);
  if (!option.default_variable.empty()) {
    fallback = fmt::format("${}{}{}", option.default_variable, fallback.empty() ? "" : ", else ", fallback);
  }
  const std::string short_flag = option.short_flag != '\0' ? fmt::format("-{},", option.short_flag) : "";
  return help_row(fmt::format("{:<4}{} {}", short_flag, option.flag(), value),
                  fmt::format("{}{}{}", option.help, option.kind == Option::Kind::list ? " (repeatable)" : "",
                              fallback.empty() ? "" : fmt::format(" (default: {})", fallback)));
}

std::string options_and_examples(const Subcommand& command) {
  std::string text;
  for (const Group group : command.groups) {
    text += fmt::format("\n{}:\n", heading_of(group));
    for (const Option& option : all_options()) {
      text += option.group == group ? option_row(option) : "";
    }
  }
  text += help_row("-h, --help", "Print this help") + help_row("-V, --version", "Print the version");
  text += "\nExamples:\n";
  for (const Example& example : command.examples) {
    text += fmt::format("  # {}\n  {}\n", example.purpose, example.command_line);
  }
  return text.append(help_footer);
}

}  // namespace

std::string overview_help() {
  std::string text = fmt::format(
      "Build a Cerebras worker image from a Python venv, with no root and no daemon\n\n"
      "Usage: cswbuild [COMMAND] [OPTIONS]\n\nCommands (`{}` if none is named):\n",
      all_commands().front().name);
  for (const Subcommand& command : all_commands()) {
    text += fmt::format("  {:<12}{}\n", command.name, command.summary);
  }
  return text + options_and_examples(all_commands().front());
}

std::string command_help(const Subcommand& command) {
  const std::string usage = fmt::format("cswbuild {} [OPTIONS] {}", command.name, command.operands);
  return fmt::format("{}\n\nUsage: {}\n{}", command.summary, trim(usage), options_and_examples(command));
}

}  // namespace cswbuild::cli
