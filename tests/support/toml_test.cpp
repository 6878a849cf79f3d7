#include "support/text/toml.h"

#include <gmock/gmock.h>

#include "scratch.h"
#include "support/text/json.h"

namespace cswbuild {
namespace {

TEST(Toml, ReadsTablesAndListsOfThem) {
  EXPECT_EQ(to_text(parse_toml("# c\na . 'b.c' = true # d\n[[e]]\n[[ e ]]\nf = [ # g\n 1_0, 1979-05-27 07:32:00Z,\n]\n"
                               "[e.h]\ni = {j.k = false,\n l = [],}")),
            R"({"a":{"b.c":true},"e":[{},{"f":[10,0],"h":{"i":{"j":{"k":false},"l":[]}}}]})");
}

TEST(Toml, ReadsEachKindOfString) {
  EXPECT_EQ(parse_toml(R"(a = ["", '\n', "\"\x41\u00e9\U0001F600\t", '''
it's''''', """b\
   c"d"""])")
                .at("a"),
            Json({"", "\\n", "\"A\u00e9\U0001F600\t", "it's''", "bc\"d"}));
}

TEST(Toml, NamesTheLineThatItRefuses) {
  for (const std::string& line : std::vector<std::string>{
           "a = 2", "a.b = 1", "[a]", "[[a]]", "[=", "[b", "\u00e9 = 1", "b", "b =", "b = word", "b = 'open\n'",
           "b = '''", "b = \"\\q\"", "b = \"\\u12", "b = 'c' d = 1", "b = ['c' 'd']", "b = [,]", "b = {",
           "b = " + std::string(100, '[') + std::string(100, ']')}) {
    EXPECT_THAT(error_of([&] { parse_toml("a = 1\n" + line); }).what(), testing::StartsWith("line 2 ")) << line;
  }
}

}  // namespace
}  // namespace cswbuild
