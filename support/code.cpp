#include "support/code.h"

#include <algorithm>
#include <vector>

namespace cswbuild::inline support {
namespace {

std::string with_hyphens(std::string name) {
  std::ranges::replace(name, '_', '-');
  return name;
}

}  // namespace

std::span<const CodeFacts> all_codes() {
  static const std::vector<CodeFacts> table{
      {},
#define CSWBUILD_CODE(name, level, use) {Code::name, with_hyphens(#name), Level::level, CodeFacts::Use::use},
#include "support/codes.def"
#undef CSWBUILD_CODE
  };
  return table;
}

const CodeFacts& facts_of(Code code) { return all_codes()[static_cast<std::size_t>(code)]; }

std::optional<Code> find_code(std::string_view name) {
  const auto found = std::ranges::find(all_codes(), name, &CodeFacts::name);
  return found != all_codes().end() ? std::optional(found->code) : std::nullopt;
}

}  // namespace cswbuild::inline support
