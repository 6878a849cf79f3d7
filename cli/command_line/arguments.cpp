#include "cli/command_line/arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/command_line/words.h"
#include "scanner/environment.h"
#include "support/finding.h"
#include "support/fs/file.h"
#include "support/text/spelling.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

using Words = std::vector<std::string>;

/// Whether an option was given nothing, or what looks like the next option. A negative number is a value.
bool is_missing_value(const std::string& value) {
  return value.empty() || (value.starts_with('-') && !parse_unsigned(value.substr(1)));
}

/// A list keeps every value that it was given, and any other option its last.
Assignments assignments_of(const SortedWords& words) {
  Assignments flags;
  for (const auto& [option, values] : words.values) {
    if (option->kind != Option::Kind::boolean && std::ranges::any_of(values, is_missing_value)) {
      throw Error(Failure::usage, fmt::format("`{}` needs a value", option->flag()),
                  fmt::format("write `{} {}`", option->flag(), option->value_name));
    }
    flags.push_back({option, option->kind == Option::Kind::list ? values : Words{values.back()},
                     fmt::format("`{}`", option->flag())});
  }
  return flags;
}

/// Says what to use in place of a command or an option that the user knows from pip or podman.
std::optional<std::string> hint_for_habit(std::string_view word) {
  constexpr std::string_view to_list =
      "`cswbuild images` lists your images and their jobs, and `cswbuild scan` a venv's packages";
  constexpr std::string_view to_remove =
      "`cswbuild images prune` removes old images, and `cswbuild cache prune` empties the cache";
  constexpr std::string_view to_show =
      "`cswbuild inspect IMAGE` shows an image or a job's model folder, and `cswbuild images` lists your images";
  static const std::map<std::string_view, std::string_view> hints{
      {"--dry-run", "`cswbuild check` runs a build's checks, and publishes nothing"},
      {"--requirements", "a build packs what is installed: run `pip install -r FILE` in the venv first"},
      {"list", to_list},
      {"ls", to_list},
      {"history", to_list},
      {"jobs", to_list},
      {"log", to_list},
      {"ps", to_list},
      {"runs", to_list},
      {"snapshots", to_list},
      {"prune", to_remove},
      {"clean", to_remove},
      {"delete", to_remove},
      {"gc", to_remove},
      {"remove", to_remove},
      {"rm", to_remove},
      {"rmi", to_remove},
      {"show", to_show},
      {"info", to_show},
      {"status", to_show},
      {"image", to_list},
      {"push", "`cswbuild --registry HOST/REPO` builds and pushes; `cswbuild copy` pushes an image that you have"},
      {"run", "`cswbuild exec -- COMMAND` runs a command in the image"}};
  const auto found = hints.find(word);
  return found != hints.end() ? std::optional<std::string>(found->second) : std::nullopt;
}

const Subcommand& command_named(const std::string& name) {
  if (name == pre_step_command().name) {
    return pre_step_command();
  }
  std::vector<std::string_view> names;
  for (const Subcommand& command : all_commands()) {
    if (command.name == name) {
      return command;
    }
    names.push_back(command.name);
  }
  std::string hint = "`cswbuild --help` lists the commands";
  if (contains(name, "/") || scanner::is_environment(name)) {
    hint = fmt::format("to build a venv, write `--venv {}`", name);
  } else if (const auto habit = hint_for_habit(name)) {
    hint = *habit;
  } else if (find_option(name) != nullptr || name == "version") {
    hint = fmt::format("did you mean `--{}`?", name);
  } else if (const auto meant = nearest(name, names)) {
    hint = fmt::format("did you mean `{}`?", *meant);
  }
  throw Error(Failure::usage, fmt::format("there is no command `{}`", name), hint);
}

/// Refuses options and operands that the command does not take.
void check_against_command(const Arguments& arguments) {
  const Subcommand& command = *arguments.command;
  const std::string hint = fmt::format("`cswbuild {} --help` shows how to call it", command.name);
  for (const Assignment& flag : arguments.flags) {
    if (!command.takes(*flag.option)) {
      throw Error(Failure::usage, fmt::format("`{}` does not take {}", command.name, flag.source),
                  command.name == "build" ? hint_for_habit(flag.option->flag()).value_or(hint) : hint);
    }
  }
  if (arguments.operands.size() < command.least_operands) {
    throw Error(Failure::usage, fmt::format("`{}` needs `{}`", command.name, command.operands),
                fmt::format("for example, `{}`; {}", command.examples.at(0).command_line, hint));
  }
  if (arguments.operands.size() > command.most_operands) {
    const std::string& extra = arguments.operands[command.most_operands];
    throw Error(Failure::usage, fmt::format("`{}` does not expect `{}`", command.name, extra),
                scanner::is_environment(extra) ? fmt::format("write `--venv {}`", extra) : hint);
  }
}

}  // namespace

Arguments parse_arguments(const Words& words) {
  const SortedWords sorted = sort_words(words);
  auto plain = sorted.plain.begin();
  const bool starts_with_help = plain != sorted.plain.end() && *plain == "help";
  plain += starts_with_help ? 1 : 0;
  const bool names_command = plain != sorted.plain.end();

  Arguments arguments;  // GCC 12 destroys a braced base twice if a later initialiser throws.
  arguments.command = names_command ? &command_named(*plain++) : &all_commands().front();
  arguments.operands.assign(plain, sorted.plain.end());
  append(arguments.operands, sorted.verbatim);

  if (starts_with_help || sorted.wants_help) {
    arguments.action = names_command ? Arguments::Action::show_help : Arguments::Action::show_overview;
  } else if (sorted.wants_version) {
    arguments.action = Arguments::Action::show_version;
  } else {
    arguments.flags = assignments_of(sorted);
    arguments.option_words = sorted.option_words;
    check_against_command(arguments);
    arguments.action = arguments.command->text != nullptr ? Arguments::Action::show_text : Arguments::Action::run;
  }
  return arguments;
}

}  // namespace cswbuild::cli
