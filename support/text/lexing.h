#pragma once

#include <algorithm>
#include <string_view>

// Each `take` removes what it returns from the front of `text`.
namespace cswbuild::inline support {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }

constexpr bool take(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}

template <typename Predicate>
constexpr std::string_view take_while(std::string_view& text, Predicate wanted) {
  const std::string_view run(text.begin(), std::find_if_not(text.begin(), text.end(), wanted));
  text.remove_prefix(run.size());
  return run;
}

/// Passes over blanks, whether or not `token` follows them.
constexpr bool take_token(std::string_view& text, std::string_view token) {
  take_while(text, is_blank);
  return take(text, token);
}

}  // namespace cswbuild::inline support
