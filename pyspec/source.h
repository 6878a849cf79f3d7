#pragma once

#include <string_view>
#include <vector>

namespace cswbuild::pyspec {

struct SourceToken {
  enum class Kind { word, string, sign };

  Kind kind = Kind::sign;
  std::string_view text;  ///< A name or a number, what is between a string's quotes as it is spelt, or one character.

  [[nodiscard]] bool is(std::string_view code) const { return kind != Kind::string && text == code; }
};

/// A logical line, which brackets and backslashes may spread over many.
struct SourceLine {
  std::size_t indent = 0;
  std::vector<SourceToken> tokens;  ///< Never empty.

  /// Whether it has this word or sign outside its strings.
  [[nodiscard]] bool has(std::string_view code) const;
};

/// The code of a Python source, without its comments and docstrings. The fields of an f-string count as code. It is for
/// guessing what a module does without running it, so it takes any text. The result points into `source`.
std::vector<SourceLine> lines_of_code(std::string_view source);

}  // namespace cswbuild::pyspec
