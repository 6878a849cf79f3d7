#include "pyspec/specifier.h"

#include <gtest/gtest.h>

#include "pieces.h"
#include "support/held.h"

namespace cswbuild::pyspec {
namespace {

bool meets(std::string_view version, std::string_view clauses) {
  return held(SpecifierSet::parse(clauses)).contains(version);
}

TEST(Specifier, JudgesInstalledVersions) {
  EXPECT_TRUE(meets("2.1+cu118", "==2.1"));
  EXPECT_FALSE(meets("2.1+cu118", "==2.1+cpu"));
  EXPECT_TRUE(meets("3.9rc1", ">=3.8,"));
  EXPECT_TRUE(meets("1", "==1.0.*"));
  EXPECT_TRUE(meets("1.9", "~=1.4"));
  EXPECT_FALSE(meets("1.9", "~=1.4.0"));
  EXPECT_FALSE(meets("2rc1", "<2"));
  EXPECT_FALSE(meets("2.post1", ">2"));
  EXPECT_TRUE(meets("Trunk", "===trunk"));
  EXPECT_TRUE(meets("trunk", ""));
  EXPECT_FALSE(meets("trunk", "!=1"));
}

TEST(Specifier, RefusesOtherText) {
  for (const char* text : {"1", "=1", ">=", "===", "~=1", ">=1.*", "==1a1.*", "<1+cpu", "==1 2", "==1 .*"}) {
    EXPECT_FALSE(SpecifierSet::parse(text)) << text;
  }
}

TEST(Specifier, SurvivesItsText) {
  int valid = 0;
  for (const std::string& text : texts_from({">=1", "== 2", "<", "1", ".*", ".0", ",", " "}, 4)) {
    if (const auto set = SpecifierSet::parse(text); set && !set->clauses.empty()) {
      ++valid;
      ASSERT_EQ(held(SpecifierSet::parse(set->text())).text(), set->text());
      ASSERT_EQ(meets("2.0", set->text()), set->contains("2.0")) << text;
    }
  }
  EXPECT_GT(valid, 100);
}

}  // namespace
}  // namespace cswbuild::pyspec
