#pragma once

#include <algorithm>
#include <string_view>

#include "support/text/lexing.h"

// What the parsers of this folder share. Each `take` removes what it returns from the front of `text`.
namespace cswbuild::pyspec {

using support::is_blank;
using support::take;
using support::take_token;
using support::take_while;

constexpr std::string_view white_space = " \t\n\r\f\v";

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_alphanumeric(char c) { return is_digit(c) || is_letter(c); }
constexpr bool is_separator(char c) { return c == '-' || c == '_' || c == '.'; }
constexpr bool is_name_character(char c) { return is_alphanumeric(c) || is_separator(c); }

/// One of PEP 440's operators, or nothing.
constexpr std::string_view take_comparison(std::string_view& text) {
  for (const std::string_view comparison : {"===", "==", "!=", "~=", "<=", ">=", "<", ">"}) {
    if (take_token(text, comparison)) {
      return comparison;
    }
  }
  return {};
}

/// The line comes without its LF or CRLF.
constexpr std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line.ends_with('\r') ? line.substr(0, line.size() - 1) : line;
}

}  // namespace cswbuild::pyspec
