#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cswbuild::inline support {

enum class Level : std::uint8_t { note, warning, error };

enum class Code : std::uint8_t {
  none,  ///< Of an error that nobody tells from others.
#define CSWBUILD_CODE(name, level, use) name,
#include "support/codes.def"
#undef CSWBUILD_CODE
};

/// A row of `codes.def`.
struct CodeFacts {
  enum class Use : std::uint8_t { fixed, allowable, inner };

  Code code = Code::none;
  std::string name;  ///< "missing-library".
  Level level = Level::error;
  Use use = Use::inner;
};

std::span<const CodeFacts> all_codes();
const CodeFacts& facts_of(Code code);
std::optional<Code> find_code(std::string_view name);

}  // namespace cswbuild::inline support
