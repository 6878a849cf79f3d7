#include "pyspec/marker.h"

#include <gtest/gtest.h>

#include "pieces.h"
#include "support/held.h"

namespace cswbuild::pyspec {
namespace {

bool marker_holds(const std::string& text, std::string_view extra = {}) {
  return held(Marker::parse(text)).holds({.python = {3, 11}, .python_patch = 7, .machine = "x86_64"}, extra);
}

TEST(Marker, IsJudgedForTheTarget) {
  EXPECT_TRUE(marker_holds("python_version > '3.9' and python_full_version == '3.11.7'"));
  EXPECT_TRUE(marker_holds("'x86' in platform_machine or os_name == 'nt' and os_name == 'java'"));
  EXPECT_FALSE(marker_holds("('x86' in platform_machine or os_name == 'nt') and os_name == 'java'"));
  EXPECT_FALSE(marker_holds("os_name ~= 'posix'"));
}

TEST(Marker, NormalisesExtras) {
  EXPECT_TRUE(marker_holds("extra == 'Dev_Tools'", "dev.tools"));
  EXPECT_FALSE(marker_holds("extra == 'dev'"));
}

TEST(Marker, RefusesOtherText) {
  for (const char* text : {"", "extra", "colour == 'a'", "extra == 'a", "extra = 'a'", "extra == 'a' or",
                           "(extra == 'a'", "extra not 'a'", "extra == 'a')"}) {
    EXPECT_FALSE(Marker::parse(text)) << text;
  }
}

TEST(Marker, LimitsNestingButNotLength) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '(') + "extra==''" + std::string(depth, ')'); };
  EXPECT_TRUE(marker_holds(nested(marker_nesting_limit)));
  EXPECT_FALSE(Marker::parse(nested(marker_nesting_limit + 1)));
  EXPECT_FALSE(Marker::parse(nested(100'000)));
  std::string chain;
  for (int i = 0; i < 2000; ++i) {
    chain += "extra=='a' or ";
  }
  EXPECT_TRUE(marker_holds(chain + "extra==''"));
}

TEST(Marker, ParenthesesChangeNothing) {
  int valid = 0;
  for (const std::string& tail :
       texts_from({" and extra==''", " or extra=='a'", " and extra=='a'", "(", ")", "'"}, 4)) {
    if (const std::string text = "extra==''" + tail; Marker::parse(text)) {
      ++valid;
      ASSERT_EQ(marker_holds("(" + text + ")"), marker_holds(text)) << text;
    }
  }
  EXPECT_GT(valid, 500);
}

}  // namespace
}  // namespace cswbuild::pyspec
