#include "cli/command_line/help.h"

#include <fmt/core.h>

#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

constexpr std::size_t help_width = 100;
constexpr std::size_t help_indent = 36;

constexpr std::string_view help_footer = R"(
Settings:
  Each option can also be set by a variable (CSWBUILD_CACHE_DIR), or by a key (cache-dir) in your
  ~/.config/cswbuild/config.yaml or the site's /etc/cswbuild/config.yaml. The first of these wins.
  To undo a switch that they set, give its opposite, such as --no-offline or --cache.
  To log in to a registry, use `podman login`, or set CSWBUILD_USERNAME and CSWBUILD_PASSWORD.

Exit status:
  0 done   1 could not finish   2 wrong call or setting   3 the venv would not work on the workers
)";

std::string help_row(std::string_view term, std::string_view description) {
  return wrapped(fmt::format("  {:<{}} ", term, help_indent - 3), description, help_width);
}

std::string option_row(const Option& option) {
  const std::string fallback = option.shown_default();
  const std::string short_flag = option.short_flag != '\0' ? fmt::format("-{},", option.short_flag) : "";
  return help_row(fmt::format("{:<4}{} {}", short_flag, option.flag(), option.shown_value()),
                  fmt::format("{}{}{}", option.help, option.kind == Option::Kind::list ? " (repeatable)" : "",
                              fallback.empty() ? "" : fmt::format(" (default: {})", fallback)));
}

/// Nothing if there is no `body`.
std::string help_section(std::string_view heading, const std::string& body) {
  return body.empty() ? "" : fmt::format("\n{}:\n{}", heading, body);
}

std::string featured_options(const Subcommand& command) {
  std::string text;
  for (const Group group : command.groups) {
    std::string rows;
    for (const Option& option : all_options()) {
      rows += option.group == group && command.features(option) ? option_row(option) : "";
    }
    if (group == Group::output) {
      rows += help_row("-h, --help", "Print this help") + help_row("-V, --version", "Print the version");
    }
    text += help_section(heading_of(group), rows);
  }
  return text;
}

template <class Predicate>
std::string flags_that(Predicate is_wanted) {
  std::string flags;
  for (const Option& option : all_options()) {
    flags += is_wanted(option) ? option.flag() + " " : "";
  }
  return flags.empty() ? "" : wrapped("  ", flags, help_width);
}

std::string examples_section(const Subcommand& command) {
  std::string rows;
  for (const Example& example : command.examples) {
    rows += fmt::format("  # {}\n  {}\n", example.purpose, example.command_line);
  }
  return help_section("Examples", rows);
}

}  // namespace

std::string wrapped(std::string_view first, std::string_view text, std::size_t width) {
  std::string done;
  std::string line(first);
  for (const std::string_view word : split(text, " ")) {
    if (line.size() > first.size() && line.size() + 1 + word.size() > width) {
      done += line + "\n";
      line.assign(first.size(), ' ');
    }
    line += fmt::format("{}{}", line.size() > first.size() ? " " : "", word);
  }
  return done + line + "\n";
}

std::string overview_help() {
  const Subcommand& build = all_commands().front();
  std::string commands;
  for (const Subcommand& command : all_commands()) {
    commands += fmt::format("  {:<12}{}\n", command.name, command.summary);
  }
  return "Build a Cerebras worker image from a Python venv, with no root and no daemon\n\n"
         "Usage: cswbuild [COMMAND] [OPTIONS]\n" +
         help_section(fmt::format("Commands (`{}` if none is named; its options follow)", build.name), commands) +
         featured_options(build) +
         help_section("Options of other commands, which `cswbuild COMMAND --help` describes",
                      flags_that([&](const Option& option) { return !build.takes(option); })) +
         examples_section(build).append(help_footer);
}

std::string command_help(const Subcommand& command) {
  const std::string others =
      flags_that([&](const Option& option) { return command.takes(option) && !command.features(option); });
  return fmt::format("{}\n\nUsage: {}\n\n{}{}{}{}{}", command.summary, command.usage(),
                     wrapped("", command.details, help_width), featured_options(command),
                     help_section("Also accepted, and described by `cswbuild build --help`", others),
                     examples_section(command), &command == &all_commands().front() ? help_footer : "");
}

}  // namespace cswbuild::cli
