#include "support/credentials/assignments.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "support/credentials/values.h"
#include "support/text/lexing.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

constexpr bool is_quoting(char c) { return c == '"' || c == '\'' || c == '\\'; }
constexpr bool is_spacing(char c) { return is_blank(c) || c == '\n' || c == '\r'; }
constexpr bool is_in_dotted_name(char c) { return is_alphanumeric_byte(c) || c == '_' || c == '.'; }

std::string_view last_bytes(std::string_view text, std::size_t most) {
  return text.substr(text.size() - std::min(text.size(), most));
}

/// The last three letters that were read, in lower case, once `c` has followed those in `letters`.
constexpr std::uint32_t with_letter(std::uint32_t letters, char c) {
  return ((letters << 8U) | static_cast<unsigned char>(c) | 0x20U) & 0xffffffU;
}

constexpr std::uint32_t stem_of(std::string_view word) {
  return with_letter(with_letter(with_letter(0, word[0]), word[1]), word[2]);
}

/// Spares most names the closer look. It runs on every name in a text, so it compares only three letters of each word.
bool may_name_credential(std::string_view name) {
  std::uint32_t letters = 0;
  for (const char c : name) {
    letters = with_letter(letters, c);
    switch (letters) {
      case stem_of("auth"):
      case stem_of("basic"):
      case stem_of("bearer"):
      case stem_of("credential"):
      case stem_of("key"):
      case stem_of("login"):
      case stem_of("pass"):
      case stem_of("pat"):
      case stem_of("pwd"):
      case stem_of("secret"):
      case stem_of("sig"):
      case stem_of("token"):
        return true;
      default:
        break;
    }
  }
  return false;
}

std::string_view kind_under(std::string_view name) {
  return mentions_any(name, {"pass", "pwd"}) ? "a password" : "a key or a token";
}

/// Takes a type and the `=` after it, as in `: Final[str | None] =`.
bool take_annotation(std::string_view& text) {
  std::string_view rest = text;
  if (!take(rest, ": ")) {
    return false;
  }
  do {
    take_while(rest, [](char c) { return is_in_dotted_name(c) || c == '[' || c == ']' || c == '&'; });
  } while (take(rest, " | "));
  const bool found = take(rest, " = ");
  text = found ? rest : text;
  return found;
}

/// Takes what may stand before the quote of a string: a parenthesis, and a prefix such as `b` or `r`.
void take_literal_opening(std::string_view& text) {
  std::string_view rest = text;
  if (take(rest, "(")) {
    take_while(rest, is_spacing);
  }
  const std::string_view prefix =
      take_while(rest, [](char c) { return std::string_view("bfruBFRU").find(c) != std::string_view::npos; });
  if (prefix.size() <= 2 && (rest.starts_with('"') || rest.starts_with('\''))) {
    text = rest;
  }
}

/// Finds what follows a name such as `password` or `--token`, in the ways that programs and settings write that.
class Assignment {
 public:
  Assignment(std::string_view before, std::string_view name, std::string_view after)
      : before_(before), name_(name), rest_(after) {}

  std::optional<Sighting> credential(Suspicion suspicion) && {
    if (!take_separator()) {
      return std::nullopt;
    }
    const std::string_view value = take_value();
    if (value.empty()) {
      return std::nullopt;
    }
    if (is_in_query() && (name_ == "sig" || mentions_any(name_, {"signature"}))) {
      return is_credential_under("token", value, suspicion) ? std::optional(Sighting{value, "a signed URL"})
                                                            : std::nullopt;
    }
    // Words of prose and items of a list stand side by side too, so their value must show what it is.
    const bool is_real = is_certain_
                             ? is_credential_under(meant_name(), value, suspicion)
                             : looks_random(value) && is_credential_under(meant_name(), value, Suspicion::usual);
    return is_real && (suspicion == Suspicion::high || !is_variable(value))
               ? std::optional(Sighting{value, kind_under(name_)})
               : std::nullopt;
  }

 private:
  [[nodiscard]] bool is_in_query() const {
    return before_.ends_with('?') || before_.ends_with('&') || before_.ends_with("&amp;");
  }

  [[nodiscard]] bool follows_login() const { return mentions_any(last_bytes(before_, 64), {"login", "username"}); }

  /// Whether the name follows a command that sets a variable with no `=`, as in csh, fish and a Dockerfile.
  [[nodiscard]] bool follows_setter() const {
    return std::ranges::any_of(std::array{"setenv ", "ENV ", "set -x ", "set -gx ", "set -Ux "},
                               [&](std::string_view setter) { return before_.ends_with(setter); });
  }

  /// Code leaves a variable without quotes, as settings leave a password. A variable is named for what it holds, or
  /// has been introduced above.
  [[nodiscard]] bool is_variable(std::string_view value) const {
    const std::string_view separator(std::to_address(name_.end()), std::to_address(value.begin()));
    const bool is_as_in_code = separator.ends_with("= ") || rest_.starts_with(',') || rest_.starts_with(')');
    if (!is_as_in_code || is_quoting(separator.back()) || !std::ranges::all_of(value, is_in_dotted_name) ||
        looks_random(value)) {
      return false;
    }
    const bool is_named_so = mentions_any(value, {"pass", "pw", "secret"}) &&
                             std::ranges::count_if(value, [](char c) { return c >= '0' && c <= '9'; }) <= 2;
    return is_named_so || std::ranges::any_of(std::array{" =", ",", ")", ": "}, [&](std::string_view end) {
             return contains(last_bytes(before_, judged_length), std::string(value).append(end));
           });
  }

  /// Some plain words name a credential only where they stand: `wandb login X`, `login(key=X)` and `?key=X`.
  [[nodiscard]] std::string_view meant_name() const {
    const bool is_token = (!is_certain_ && (name_ == "login" || name_ == "Basic")) ||
                          (name_ == "key" && (is_in_query() || follows_login()));
    return is_token ? "token" : name_;
  }

  bool take_separator() {
    const bool is_option = name_.starts_with("--");
    const bool is_quoted = !take_while(rest_, is_quoting).empty();
    take(rest_, "]");
    const bool has_gap = !take_while(rest_, is_blank).empty();
    if (take_annotation(rest_) || take(rest_, ":=") || take(rest_, "=>") || take(rest_, "==") || take(rest_, "=")) {
      return true;
    }
    if (take(rest_, ":")) {
      is_certain_ = is_quoted || rest_.starts_with(' ');  // Without either, it may be an image and its tag.
      return true;
    }
    if (is_quoted && take(rest_, ",")) {
      is_certain_ = is_option;
      take_while(rest_, is_spacing);
      return (is_option || to_upper(name_) == name_) && !rest_.empty() && is_quoting(rest_.front());
    }
    if (before_.ends_with('<') && take(rest_, ">")) {
      return contains(rest_, std::string("</").append(name_));
    }
    is_certain_ = is_option || follows_setter() || (name_ == "password" && follows_login());
    return has_gap && !is_quoted && (is_certain_ || name_ == "Bearer" || name_ == "Basic" || name_ == "login");
  }

  /// Empty for what is no literal: a call, a subscript, another option, or the start of a sentence in quotes.
  std::string_view take_value() {
    take_while(rest_, is_blank);
    take_literal_opening(rest_);
    const bool is_quoted = !take_while(rest_, is_quoting).empty();
    for (const std::string_view scheme : {"Bearer ", "Basic ", "Token ", "token "}) {
      take(rest_, scheme);
    }
    const std::string_view ends = is_quoted ? "" : (is_in_query() ? ",;&()[]{}" : ",;()[]{}");
    const std::string_view value =
        take_while(rest_, [&](char c) { return is_in_bare_value(c) && ends.find(c) == std::string_view::npos; });
    const bool goes_on = rest_.starts_with('(') || rest_.starts_with('[') || rest_.starts_with('{') ||
                         (is_quoted && rest_.starts_with(' ') && !looks_random(value));
    return goes_on || value.starts_with("--") ? std::string_view() : value;
  }

  std::string_view before_;
  std::string_view name_;
  std::string_view rest_;
  bool is_certain_ = true;  ///< Whether the value surely belongs to the name.
};

/// Whether the punctuation between two words ends an item of a list or a statement.
bool ends_item(std::string_view gap) {
  const std::size_t end = gap.find_first_of(",\n");
  return end != std::string_view::npos &&
         (gap[end] == ',' || gap.substr(0, end).find_first_of("=:(\\") == std::string_view::npos);
}

/// Whatever the syntax, a plainly random value belongs to a secret's name if only punctuation and words such as `value`
/// stand between them. Any other word may be the name to which it does belong.
std::optional<Sighting> random_value_near(std::string_view name, std::string_view rest) {
  constexpr std::size_t most_words = 3;
  constexpr std::size_t shortest = 20;
  constexpr auto links = std::to_array<std::string_view>({"value", "Value", "default", "is", "b", "r"});
  const auto is_in_gap = [](char c) {
    return is_spacing(c) || is_quoting(c) || c == '=' || c == ':' || c == '(' || c == ',' || c == '|' || c == '>' ||
           c == '-';
  };
  for (std::size_t count = 0; count < most_words; ++count) {
    const std::string_view gap = take_while(rest, is_in_gap);
    const std::string_view word =
        take_while(rest, [](char c) { return is_in_dotted_name(c) || c == '-' || c == '+' || c == '/'; });
    if (std::ranges::find(links, word) != links.end()) {
      continue;
    }
    const bool is_value = word.size() >= shortest && !gap.empty() && !ends_item(gap) && !contains(word, ".") &&
                          word.find_first_of("0123456789") != std::string_view::npos && !rest.starts_with('(') &&
                          !rest.starts_with(':') && !rest.starts_with(" =");
    if (!is_value || !looks_random(word) || !is_credential_under(name, word, Suspicion::usual)) {
      break;
    }
    const std::size_t padding = take_while(rest, [](char c) { return c == '='; }).size();
    return Sighting{{word.data(), word.size() + padding}, kind_under(name)};
  }
  return std::nullopt;
}

/// Whether `name` is `--user`, or `-u` alone or after other letters as in `-su`.
bool is_user_option(std::string_view name) {
  return name.starts_with("--") ? name == "--user" || name == "--proxy-user"
                                : name.starts_with('-') && name.size() <= 6 && (name.ends_with('u') || name == "-U");
}

/// The secret half of `-u name:password`. Programs other than curl take a user and a group in this form.
std::optional<Sighting> login_after_option(std::string_view before, std::string_view rest, Suspicion suspicion) {
  take_while(rest, [](char c) { return is_blank(c) || is_quoting(c) || c == '='; });
  const auto login =
      split_once(take_while(rest, [](char c) { return is_in_bare_value(c) && c != ')' && c != ';'; }), ":");
  if (!login) {
    return std::nullopt;
  }
  const auto [user, password] = *login;
  if (looks_random(password) ||
      (contains(last_bytes(before, 200), "curl") && is_credential_under("password", password, suspicion))) {
    return Sighting{password, "a password"};
  }
  return looks_random(user) ? std::optional(Sighting{user, "a key or a token"}) : std::nullopt;
}

}  // namespace

std::optional<Sighting> credential_after_name(std::string_view before, std::string_view name, std::string_view after,
                                              Suspicion suspicion) {
  after = after.substr(0, judged_length);
  if (is_user_option(name)) {
    return login_after_option(before, after, suspicion);
  }
  if (!may_name_credential(name)) {
    return std::nullopt;
  }
  const std::optional<Sighting> assigned = Assignment(before, name, after).credential(suspicion);
  return assigned ? assigned : random_value_near(name, after);
}

}  // namespace cswbuild::inline support
