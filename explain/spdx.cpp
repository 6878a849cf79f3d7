#include "explain/spdx.h"

#include <string>

#include "support/text/text.h"

namespace cswbuild::explain {
namespace {

bool is_spdx_identifier(std::string_view word) {
  const std::string lower = to_lower(word);
  return !lower.empty() && lower != "and" && lower != "or" && lower != "with" &&
         lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") == std::string::npos;
}

bool is_spdx_license(std::string_view word) {
  return is_spdx_identifier(word.substr(0, word.size() - (word.ends_with('+') ? 1 : 0)));
}

}  // namespace

bool is_spdx_expression(std::string_view text) {
  enum class Place { before_operand, after_license, after_with, after_operand };
  using enum Place;
  const std::string spaced = replace_all(replace_all(text, "(", " ( "), ")", " ) ");
  Place place = before_operand;
  std::size_t depth = 0;
  const auto has_operand = [&] { return place == after_license || place == after_operand; };
  for (const std::string_view word : split(spaced, " ")) {
    if (place == before_operand && word == "(") {
      ++depth;
    } else if (place == before_operand && is_spdx_license(word)) {
      place = after_license;
    } else if (place == after_license && word == "WITH") {
      place = after_with;
    } else if (place == after_with && is_spdx_identifier(word)) {
      place = after_operand;
    } else if (has_operand() && (word == "AND" || word == "OR")) {
      place = before_operand;
    } else if (has_operand() && word == ")" && depth > 0) {
      --depth;
      place = after_operand;
    } else {
      return false;
    }
  }
  return has_operand() && depth == 0;
}

}  // namespace cswbuild::explain
