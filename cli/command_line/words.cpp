#include "cli/command_line/words.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "support/error.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// What follows a `=` is not shown, since it may be a password.
Error unknown_option(std::string_view word) {
  const std::string_view flag = word.substr(0, word.find('='));
  return {Failure::usage, fmt::format("there is no option `{}`", flag), hint_for_unknown_option(trim(flag, "-"), "--")};
}

/// The options that come from Cerebras's scripts may be spelt with underscores, as they are there.
std::string with_hyphens(const std::string& flag) {
  constexpr auto from_cerebras = std::to_array<std::string_view>(
      {"--admin-defaults", "--alloc-node", "--available-nodes", "--mount-dirs", "--use-sbatch"});
  const std::string hyphenated = replace_all(flag, "_", "-");
  return std::ranges::count(from_cerebras, hyphenated) > 0 ? hyphenated : flag;
}

const Option* option_with_flag(const std::string& flag) {
  const auto found = std::ranges::find_if(all_options(), [&](const Option& option) {
    return option.flag() == flag || (option.kind == Option::Kind::boolean && option.opposite_flag() == flag);
  });
  return found != all_options().end() ? &*found : nullptr;
}

/// A text that is no boolean stays as it is, so that the check of the settings can quote it.
std::string negated(const std::string& text) {
  const auto value = parse_boolean(text);
  return value ? fmt::format("{}", !*value) : text;
}

class WordSorter {
 public:
  explicit WordSorter(std::span<const std::string> words) : unread_(words) {}

  SortedWords sort() && {
    while (has_next() && !is_at_command_of_exec()) {
      const std::string& word = take();
      if (is_option(word)) {
        read_option(word);
      } else if (!word.empty()) {
        sorted_.plain.push_back(word);
      }
    }
    const bool has_separator = !unread_.empty() && unread_.front() == "--";
    sorted_.verbatim.assign(unread_.begin() + (has_separator ? 1 : 0), unread_.end());
    return std::move(sorted_);
  }

 private:
  static bool is_option(const std::string& word) { return word.starts_with('-') && word != "-"; }

  [[nodiscard]] bool has_next() const { return !unread_.empty() && unread_.front() != "--"; }

  [[nodiscard]] bool is_at_command_of_exec() const {
    return !sorted_.plain.empty() && sorted_.plain.front() == "exec" && !is_option(unread_.front());
  }

  const std::string& take() {
    const std::string& word = unread_.front();
    unread_ = unread_.subspan(1);
    return word;
  }

  /// Takes the next word as an option's value. The result is empty if there is no such word.
  std::string take_value() { return has_next() ? sorted_.option_words.emplace_back(take()) : std::string(); }

  void read_option(const std::string& word) {
    sorted_.option_words.push_back(word);
    if (word.starts_with("--")) {
      read_long_option(word);
    } else {
      read_short_options(word);
    }
  }

  void read_long_option(const std::string& word) {
    const std::size_t equals = word.find('=');
    const bool has_equals = equals != std::string::npos;
    const std::string flag = with_hyphens(word.substr(0, equals));
    std::string value = has_equals ? word.substr(equals + 1) : "";
    if (flag == "--help" || flag == "--version") {
      (flag == "--help" ? sorted_.wants_help : sorted_.wants_version) = true;
      return;
    }
    const Option* option = option_with_flag(flag);
    if (option == nullptr) {
      throw unknown_option(word);
    }
    const bool is_boolean = option->kind == Option::Kind::boolean;
    const bool precedes_python_boolean = has_next() && (unread_.front() == "True" || unread_.front() == "False");
    if (!has_equals && (!is_boolean || (flag == "--alloc-node" && precedes_python_boolean))) {
      value = take_value();
    }
    if (is_boolean && value.empty()) {
      value = "true";
    }
    sorted_.values[option].push_back(flag == option->flag() ? value : negated(value));
  }

  void read_short_options(const std::string& word) {
    for (std::size_t i = 1; i < word.size(); ++i) {
      const char letter = word[i];
      const auto option = std::ranges::find(all_options(), letter, &Option::short_flag);
      if (letter == 'h' || letter == 'V') {
        (letter == 'h' ? sorted_.wants_help : sorted_.wants_version) = true;
      } else if (letter == '\0' || option == all_options().end()) {
        throw unknown_option("-" + word.substr(i));
      } else if (option->kind == Option::Kind::boolean) {
        sorted_.values[&*option].emplace_back("true");
      } else {
        sorted_.values[&*option].push_back(i + 1 < word.size() ? word.substr(i + 1) : take_value());
        return;
      }
    }
  }

  std::span<const std::string> unread_;
  SortedWords sorted_;
};

}  // namespace

SortedWords sort_words(const std::vector<std::string>& words) { return WordSorter(words).sort(); }

}  // namespace cswbuild::cli
