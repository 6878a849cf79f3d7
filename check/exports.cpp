#include "check/exports.h"

#include <algorithm>
#include <array>

#include "contents/activation/steps.h"
#include "support/finding.h"
#include "support/text/text.h"

namespace cswbuild::check {
namespace {

/// A line of a script without its comment.
std::string_view code_of(std::string_view line) {
  line = trim(line.substr(0, line.find(" #")));
  return line.starts_with('#') ? std::string_view() : line;
}

/// A keyword, a pattern of a `case`, a function's head or an assignment.
bool may_precede_a_command(std::string_view word) {
  static constexpr auto keywords = std::to_array<std::string_view>({"then", "else", "do", "builtin", "command"});
  return std::ranges::count(keywords, word) > 0 || word.find_first_of("=){") != std::string_view::npos;
}

/// The words of a command that follow `export` or `declare -x`, if it is one of those.
std::vector<std::string_view> export_arguments(std::string_view command) {
  const auto words = split(command, " \t");
  auto word = std::ranges::find_if_not(words, may_precede_a_command);
  if (word != words.end() && *word != "export") {
    word = *word == "declare" || *word == "typeset" ? std::find(word, words.end(), "-x") : words.end();
  }
  return {word == words.end() ? word : std::next(word), words.end()};
}

/// The variables that one command of a line exports.
std::vector<std::string> exported_by(std::string_view command) {
  const auto words = export_arguments(command);
  if (words.empty() || words.front() == "-f" || words.front() == "-n") {
    return {};  // `-f` is for functions, and `-n` takes an export back.
  }
  std::vector<std::string> names;
  bool has_quote = false;
  for (const std::string_view word : words) {
    const std::string_view name = trim(word.substr(0, word.find('=')), "\"'");
    if (contents::is_variable_name(name) && (!has_quote || contains(word, "="))) {
      names.emplace_back(name);
    }
    has_quote = has_quote || word.find_first_of("\"'(") != std::string_view::npos;
  }
  return names;
}

}  // namespace

std::vector<std::string> exported_in_line(std::string_view line) {
  std::vector<std::string> names;
  for (const std::string_view command : split(code_of(line), ";&|")) {
    append(names, exported_by(command));
  }
  return names;
}

}  // namespace cswbuild::check
