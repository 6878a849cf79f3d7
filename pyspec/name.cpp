#include "pyspec/name.h"

#include "pyspec/lexing.h"
#include "support/text/text.h"

namespace cswbuild::pyspec {

std::string normalise_name(std::string_view name) {
  std::string normal = to_lower(name);
  std::ranges::replace_if(normal, is_separator, '-');
  normal.erase(std::unique(normal.begin(), normal.end(), [](char a, char b) { return a == '-' && b == '-'; }),
               normal.end());
  return normal;
}

bool is_valid_name(std::string_view name) {
  return !name.empty() && is_alphanumeric(name.front()) && is_alphanumeric(name.back()) &&
         std::ranges::all_of(name, is_name_character);
}

}  // namespace cswbuild::pyspec
