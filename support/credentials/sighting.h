#pragma once

#include <cstddef>
#include <string_view>

#include "support/credentials/credentials.h"

// What the parts of the search for credentials share.
namespace cswbuild::inline support {

/// A credential, as a view into the text that is searched.
struct Sighting {
  std::string_view value;
  std::string_view kind;
};

/// How far a value is read to judge it.
constexpr std::size_t judged_length = credential_reach / 2;

constexpr bool is_alphanumeric_byte(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

/// Whether a byte can be part of a value or a URL that no quotes enclose.
constexpr bool is_in_bare_value(char c) {
  return c > ' ' && c <= '~' && c != '"' && c != '\'' && c != '`' && c != '\\' && c != '<' && c != '>';
}

}  // namespace cswbuild::inline support
