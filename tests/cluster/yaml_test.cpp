#include "support/yaml.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "cluster/site/site.h"
#include "scratch.h"

namespace cswbuild::cluster {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Yaml, KeepsLinesAndToleratesTags) {
  const Yaml root = parse_yaml("a: !!python/tuple [1, 2]\n\nb:\n  c: !include x.yaml\n  d:\na: last\n", "f");
  EXPECT_THAT(strings_of(root.items.front(), "f"), ElementsAre("1", "2"));
  EXPECT_EQ(root.find("a")->text, "last");
  EXPECT_EQ(root.find("b")->find("c")->text, "x.yaml");
  EXPECT_EQ(root.find("b")->find("c")->line, 4);
  EXPECT_EQ(root.find("b")->find("d")->kind, Yaml::Kind::null);
  EXPECT_EQ(root.find("c"), nullptr);
}

TEST(Yaml, MergesAsPyYamlDoes) {
  const Yaml root = parse_yaml("x: &x {a: 1, b: 1}\ny: &y {b: 2, c: 2}\nz: {a: 3, <<: [*x, *y], '<<': 4}\n", "f");
  const Yaml& merged = *root.find("z");
  EXPECT_EQ(merged.find("a")->text + merged.find("b")->text + merged.find("c")->text + merged.find("<<")->text, "3124");
  EXPECT_EQ(merged.items.size(), 4);
}

TEST(Yaml, TakesAnyLineEndAndNamesPastedMarks) {
  EXPECT_EQ(parse_yaml("a: 1\rb: 2\r\nc: 3\r", "f").find("c")->line, 3);
  EXPECT_THAT(error_of([] { parse_yaml("a: 1\nb:\u00a02\nc: 3\n", "f"); }).what(),
              HasSubstr("line 2: a no-break space"));
  EXPECT_THAT(error_of([] { parse_yaml("a:\n\u00a0 - b\n", "f"); }).what(), HasSubstr("line 2: a no-break space"));
  EXPECT_THAT(error_of([] { parse_yaml("```yaml\na: 1\n```\n", "f"); }).what(), HasSubstr("Markdown code fence"));
}

TEST(Yaml, TakesUtf16) {
  using namespace std::string_view_literals;
  for (const auto bytes : {"\xFF\xFEk\0:\0 \0v\0\r\0"sv, "k\0:\0 \0v\0\n\0"sv, "\0k\0:\0 \0v\0\n"sv}) {
    EXPECT_EQ(parse_yaml(bytes, "f").items.at(0).text, "v");
  }
}

TEST(Yaml, StopsAtItsLimits) {
  std::string doubling = "a0: &a0 [x, x]\n";
  std::string deepening = "a0: &a0 [x]\n";
  for (int i = 1; i < 100; ++i) {
    doubling += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
    deepening += fmt::format("a{0}: &a{0} [*a{1}]\n", i, i - 1);
  }
  const auto complaint = [](const std::string& text) {
    return std::string(error_of([&] { parse_yaml(text, "f"); }).what());
  };
  EXPECT_THAT(complaint(doubling), HasSubstr("exceed the limit"));
  EXPECT_THAT(complaint(deepening), HasSubstr("nests deeper"));
  EXPECT_THAT(complaint(std::string(10'000, '[')), HasSubstr("nests deeper"));
  EXPECT_THAT(complaint("a: 1\n<<: 2"), HasSubstr("`f`: line 2: `<<` takes a mapping"));
}

TEST(Yaml, AnyTextGivesValuesOrAnErrorWithItsPlace) {
  const std::vector<std::string> pieces{"mount_dirs", "<<",  ": ", "\n",  "  ", "- ", "[",   "]", "{",  "}",
                                        ",",          "&a ", "*a", "---", "\"", "? ", "!x ", "|", "\t", "/p"};
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string text;
    for (auto count = random() % 14; count > 0; --count) {
      text += pieces[random() % pieces.size()];
    }
    try {
      EXPECT_THAT(job_defaults_of(parse_yaml(text, "f"), "f").mount_dirs, testing::Not(testing::Contains(""))) << text;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("`f`: line ")) << text;
    }
  }
}

}  // namespace
}  // namespace cswbuild::cluster
