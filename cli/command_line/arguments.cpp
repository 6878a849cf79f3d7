#include "cli/command_line/arguments.h"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "scanner/environment.h"
#include "support/fs/file.h"
#include "support/text/spelling.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

using Words = std::vector<std::string>;

Error value_missing(const Option& option) {
  return {Failure::usage, fmt::format("`{}` needs a value", option.flag()),
          fmt::format("write `{} {}`", option.flag(), option.value_name)};
}

void declare(CLI::App& parser, const Option& option) {
  const std::string names = option.flag() + (option.short_flag != '\0' ? fmt::format(",-{}", option.short_flag) : "");
  CLI::Option* declared = option.kind == Option::Kind::boolean
                              ? parser.add_flag(fmt::format("{},!{}", names, option.opposite_flag()))
                              : parser.add_option(names);
  declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

/// In the reverse order, as CLI11 takes them. It would fill `--tag=` from the next word, and words its own error for
/// a last word that lacks its value, so both get an empty value here.
Words words_for_parser(Words words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i].starts_with("--") && words[i].find('=') == words[i].size() - 1) {
      words[i].pop_back();
      words.emplace(words.begin() + static_cast<std::ptrdiff_t>(++i));
    }
  }
  words.emplace_back();
  std::ranges::reverse(words);
  return words;
}

/// CLI11 gives an option the next word, even if that is another option.
bool is_no_value(const std::string& word) {
  return word.empty() || (word.starts_with('-') && !parse_unsigned(word.substr(1)));
}

Assignments flags_given(const CLI::App& parser) {
  Assignments flags;
  for (const Option& option : all_options()) {
    Words values = parser.get_option(option.flag())->results();
    if (option.kind != Option::Kind::boolean && std::ranges::any_of(values, is_no_value)) {
      throw value_missing(option);
    }
    if (!values.empty()) {
      flags.push_back({&option, option.kind == Option::Kind::list ? values : Words{values.back()},
                       fmt::format("`{}`", option.flag())});
    }
  }
  return flags;
}

/// The words that are no option. What follows the `=` of an unknown option is not shown: it may be a password.
Words plain_words(const CLI::App& parser) {
  Words words = parser.remaining();
  std::erase(words, "");
  for (const std::string& word : words) {
    if (word.starts_with('-') && word != "-") {
      const std::string flag = word.substr(0, word.find('='));
      throw Error(Failure::usage, fmt::format("there is no option `{}`", flag),
                  hint_for_unknown_option(trim(flag, "-"), "--"));
    }
  }
  return words;
}

/// For a command or an option that pip or podman has, what does its job here.
std::optional<std::string> hint_for_habit(std::string_view word) {
  static const std::map<std::string_view, std::string> hints{
      {"--dry-run", "`cswbuild check` runs a build's checks, and publishes nothing"},
      {"--requirements", "a build packs what is installed: run `pip install -r FILE` in the venv first"},
      {"images", "`cswbuild cache info` lists the images on this machine"},
      {"list", "`cswbuild scan` lists a venv's packages, and `cswbuild cache info` the images on this machine"},
      {"push", "`cswbuild --registry HOST/REPO` builds and pushes; `cswbuild copy` pushes an image that you have"},
      {"run", "`cswbuild exec -- COMMAND` runs a command in the image"}};
  const auto found = hints.find(word);
  return found != hints.end() ? std::optional(found->second) : std::nullopt;
}

const Subcommand& command_named(const std::string& name) {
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
  } else if (find_option(name) != nullptr || name == "version") {
    hint = fmt::format("did you mean `--{}`?", name);
  } else if (const auto habit = hint_for_habit(name)) {
    hint = *habit;
  } else if (const auto meant = nearest(name, names)) {
    hint = fmt::format("did you mean `{}`?", *meant);
  }
  throw Error(Failure::usage, fmt::format("there is no command `{}`", name), hint);
}

void check_fit(const Arguments& arguments) {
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

void parse_options(CLI::App& parser, const Words& words) {
  parser.allow_extras();
  parser.set_help_flag();
  parser.add_flag("-h,--help");
  parser.add_flag("-V,--version");
  for (const Option& option : all_options()) {
    declare(parser, option);
  }
  try {
    parser.parse(words_for_parser(words));
  } catch (const CLI::ParseError& error) {
    throw Error(Failure::usage, error.what(), "`cswbuild --help` shows how to call it");
  }
}

/// Spells an option as the table does: Cerebras's scripts take `--mount_dirs` too.
std::string with_hyphens(const std::string& word) {
  const std::string flag = replace_all(word.substr(0, word.find('=')), "_", "-");
  const Words theirs{"--admin-defaults", "--alloc-node", "--available-nodes", "--mount-dirs", "--use-sbatch"};
  return std::ranges::count(theirs, flag) > 0 ? flag + word.substr(flag.size()) : word;
}

bool takes_next_word(const std::string& word) {
  return std::ranges::any_of(all_options(), [&](const Option& option) {
    return option.kind != Option::Kind::boolean &&
           (word == option.flag() || word == std::string{'-', option.short_flag});
  });
}

/// Takes the habits of `csrun_cpu`: underscores, `--alloc_node False`, and a COMMAND with no `--` in front.
Words in_own_spelling(Words words) {
  std::optional<std::string> command;
  for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
    *word = with_hyphens(*word);
    const bool has_next = word + 1 != words.end() && word[1] != "--";
    if (has_next && *word == "--alloc-node" && (word[1] == "True" || word[1] == "False")) {
      *word += "=" + word[1];
      word = words.erase(word + 1) - 1;
    } else if (word->starts_with('-')) {
      word += has_next && takes_next_word(*word) ? 1 : 0;
    } else if (!command) {
      command = *word;
    } else if (command == "exec") {
      words.insert(word, "--");
      break;
    }
  }
  return words;
}

/// The operands are the last `count` words that are neither an option nor its value.
Words without_operands(const Words& words, std::size_t count) {
  std::vector<std::size_t> plain;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!words[i].starts_with('-')) {
      plain.push_back(i);
    } else if (takes_next_word(words[i])) {
      ++i;
    }
  }
  Words rest = words;
  for (; count > 0 && !plain.empty(); --count, plain.pop_back()) {
    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(plain.back()));
  }
  return rest;
}

}  // namespace

Arguments parse_arguments(const Words& given) {
  const Words words = in_own_spelling(given);
  const auto separator = std::ranges::find(words, "--");
  CLI::App parser;
  parse_options(parser, {words.begin(), separator});

  Arguments arguments;  // GCC 12 destroys a braced base twice if a later initialiser throws.
  arguments.command = &all_commands().front();
  Words& operands = arguments.operands;
  operands = plain_words(parser);
  const bool help_word = !operands.empty() && operands.front() == "help";
  if (help_word) {
    operands.erase(operands.begin());
  }
  const bool named = !operands.empty();
  if (named) {
    arguments.command = &command_named(operands.front());
    operands.erase(operands.begin());
  }
  const auto after_separator = std::max<std::ptrdiff_t>(words.end() - separator - 1, 0);
  operands.insert(operands.end(), words.end() - after_separator, words.end());

  if (help_word || parser.count("--help") > 0) {
    arguments.action = named ? Arguments::Action::show_help : Arguments::Action::show_overview;
  } else if (parser.count("--version") > 0) {
    arguments.action = Arguments::Action::show_version;
  } else {
    arguments.flags = flags_given(parser);
    arguments.own_words = without_operands({words.begin(), separator}, operands.size() - after_separator);
    check_fit(arguments);
    arguments.action = arguments.command->text != nullptr ? Arguments::Action::show_text : Arguments::Action::run;
  }
  return arguments;
}

}  // namespace cswbuild::cli
