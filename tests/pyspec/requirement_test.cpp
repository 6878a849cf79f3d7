#include "pyspec/requirement.h"

#include <gtest/gtest.h>

#include "pieces.h"
#include "pyspec/name.h"
#include "support/held.h"

namespace cswbuild::pyspec {
namespace {

TEST(Requirement, HasAllItsParts) {
  const auto requirement = held(Requirement::parse("Zope.Interface [B, a,b] (>=1, <2) ; extra == 'web'"));
  EXPECT_EQ(requirement.name, "zope-interface");
  EXPECT_EQ(requirement.extras, (std::vector<std::string>{"a", "b"}));
  EXPECT_EQ(requirement.specifier.text(), ">=1,<2");
  EXPECT_TRUE(requirement.applies({}, "web"));
  EXPECT_FALSE(requirement.applies({}));
}

TEST(Requirement, AUrlEndsOnlyAtABlank) {
  EXPECT_EQ(held(Requirement::parse("a @ https://files.example/a;b")).url, "https://files.example/a;b");
  EXPECT_EQ(held(held(Requirement::parse("a@file:///a ; extra=='x'")).marker).text(), "extra=='x'");
}

TEST(Requirement, RefusesOtherText) {
  for (const char* text :
       {"", "a b", "a,>=1", "-a", "a[b", "a[b,]", "a(>=1", "a>=1)", "a @", "a @ u v", "a;", "a 1.0"}) {
    EXPECT_FALSE(Requirement::parse(text)) << text;
  }
}

TEST(Requirement, AlwaysHasAValidName) {
  int valid = 0;
  for (const std::string& text : texts_from({"a", "B", ".", "/", "[", "]", ">=1", "@", ";", " "}, 4)) {
    if (const auto requirement = Requirement::parse(text)) {
      ++valid;
      ASSERT_TRUE(is_valid_name(requirement->name)) << text;
    }
  }
  EXPECT_GT(valid, 100);
}

TEST(Requirement, NamesTheNestingLimit) {
  const auto nested = [](std::size_t depth) {
    return "a; " + std::string(depth, '(') + "os_name == 'posix'" + std::string(depth, ')');
  };
  EXPECT_TRUE(Requirement::parse(nested(64)));
  EXPECT_FALSE(Requirement::parse(nested(65)));
  EXPECT_EQ(Requirement::limit_passed_by(nested(65)), ": its marker nests deeper than the limit of 64 levels");
  EXPECT_EQ(Requirement::limit_passed_by(nested(64) + "("), "");
}

}  // namespace
}  // namespace cswbuild::pyspec
