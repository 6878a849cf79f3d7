#include "pyspec/version.h"

#include <gtest/gtest.h>

#include "pieces.h"
#include "support/held.h"

namespace cswbuild::pyspec {
namespace {

TEST(Version, HasOneSpelling) {
  EXPECT_EQ(held(Version::parse(" V01!2.0-Preview_3-4DEV+CU-007\n")).text(), "1!2.0rc3.post4.dev0+cu.7");
}

TEST(Version, RefusesOtherText) {
  for (const char* text : {"", "1.", "1..2", "1!", "a1", "1+", "1+a..b", "2.0a1.zest.20141021", "18446744073709551616",
                           "1a18446744073709551616"}) {
    EXPECT_FALSE(Version::parse(text)) << text;
  }
}

TEST(Version, IsOrdered) {
  const std::vector rising{"1.dev1", "1a1.dev1", "1a1",    "1a1.post1",    "1b1",     "1rc1", "1",    "1+cpu",
                           "1+9",    "1+10",     "1+10.a", "1.post1.dev1", "1.post1", "1.9",  "1.10", "1!0"};
  for (std::size_t i = 0; i < rising.size(); ++i) {
    for (std::size_t j = 0; j < rising.size(); ++j) {
      EXPECT_TRUE((held(Version::parse(rising[i])) <=> held(Version::parse(rising[j]))) == (i <=> j))
          << rising[i] << " " << rising[j];
    }
  }
}

TEST(Version, SameVersionMindsTheLocalPart) {
  EXPECT_TRUE(same_version("1.0", "1.0.0"));
  EXPECT_TRUE(same_version("trunk", "trunk"));
  EXPECT_FALSE(same_version("1.0", "1.0+cpu"));
  EXPECT_FALSE(same_version("trunk", "tip"));
}

TEST(Version, SurvivesItsText) {
  int valid = 0;
  for (const std::string& tail : texts_from({"0", "12", ".", ".3", "-", "!", "+", "a", "rc", "post", "dev"}, 5)) {
    if (const auto version = Version::parse("1" + tail)) {
      ++valid;
      ASSERT_TRUE(Version::parse(version->text()) == version) << tail;
    }
  }
  EXPECT_GT(valid, 500);
}

}  // namespace
}  // namespace cswbuild::pyspec
