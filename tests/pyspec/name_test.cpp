#include "pyspec/name.h"

#include <gtest/gtest.h>

#include "pieces.h"

namespace cswbuild::pyspec {
namespace {

TEST(Name, IsNormalised) {
  EXPECT_EQ(normalise_name("Zope.Interface"), "zope-interface");
  EXPECT_EQ(normalise_name("a-_.-B__c"), "a-b-c");
}

TEST(Name, IsValidOnlyWhereSafeInAPath) {
  EXPECT_TRUE(is_valid_name("A"));
  EXPECT_TRUE(is_valid_name("ruamel.yaml_2-x"));
  for (const char* name : {"", "..", "-a", "a_", "a/b", "a b", "a\n", "a?b", "caf\xC3\xA9"}) {
    EXPECT_FALSE(is_valid_name(name)) << name;
  }
}

TEST(Name, NormalisingIsFinalAndKeepsValidity) {
  for (const std::string& name : texts_from({"a", "Z", "0", "-", "_", ".", "/"})) {
    const std::string normal = normalise_name(name);
    ASSERT_EQ(normalise_name(normal), normal);
    ASSERT_EQ(is_valid_name(normal), is_valid_name(name)) << name;
  }
}

}  // namespace
}  // namespace cswbuild::pyspec
