#include "pyspec/source.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "pieces.h"

namespace cswbuild::pyspec {
namespace {

/// Each line's indent and tokens, with strings in angle brackets.
std::vector<std::string> spelt_lines(std::string_view source) {
  std::vector<std::string> spelt;
  for (const SourceLine& line : lines_of_code(source)) {
    spelt.push_back(std::to_string(line.indent));
    for (const SourceToken& token : line.tokens) {
      spelt.back() +=
          token.kind == SourceToken::Kind::string ? fmt::format(" <{}>", token.text) : fmt::format(" {}", token.text);
    }
  }
  return spelt;
}

TEST(PythonSource, HasNeitherCommentsNorDocstrings) {
  EXPECT_THAT(spelt_lines("'''a\n'b' # c\n'''\n\n# d's\ndef e():\r\n  \"f\"\r\n  g('#', rb'\\'')  # h\n"),
              testing::ElementsAre("0 def e ( ) :", "2 g ( <#> , <\\'> )"));
}

TEST(PythonSource, BracketsAndBackslashesContinueALine) {
  EXPECT_THAT(spelt_lines("a = [1,\n  ')']\nb = \\\n 2\nc"),
              testing::ElementsAre("0 a = [ 1 , <)> ]", "0 b = 2", "0 c"));
}

TEST(PythonSource, TheFieldsOfAnFStringAreCode) {
  EXPECT_THAT(spelt_lines("a = f\"{b['c']}/d{{e\""), testing::ElementsAre("0 a = <> b [ <c> ] </d> <e>"));
}

TEST(PythonSource, AnyTextGivesItsPiecesInOrder) {
  for (const std::string& text :
       texts_from({"'", "\"", "'''", "\\", "\n", "f", "{", "}", "(", ")", "#", " ", "a"}, 16)) {
    const char* reached = text.data();
    for (const SourceLine& line : lines_of_code(text)) {
      for (const SourceToken& token : line.tokens) {
        ASSERT_LE(reached - text.data(), token.text.data() - text.data()) << text;
        reached = token.text.data() + token.text.size();
      }
    }
    ASSERT_LE(reached - text.data(), std::ssize(text)) << text;
  }
}

}  // namespace
}  // namespace cswbuild::pyspec
