#include "pyspec/tags.h"

#include <gtest/gtest.h>

#include "pieces.h"
#include "support/held.h"

namespace cswbuild::pyspec {
namespace {

TEST(WheelName, HasAllItsParts) {
  const auto wheel = held(WheelName::parse("Zope.Interface-2.7+cpu-1a-py2.PY3-none-any.whl"));
  EXPECT_EQ(wheel.name, "zope-interface");
  EXPECT_EQ(wheel.version.text(), "2.7+cpu");
  EXPECT_EQ(wheel.build, "1a");
  EXPECT_EQ(wheel.tags, (std::vector<std::string>{"py2-none-any", "py3-none-any"}));
}

TEST(WheelName, RefusesOtherText) {
  for (const char* text : {".whl", "a-1.tar.gz", "a-1-2-none-any.whl", "a-1-none-any.whl", "a-x-py3-none-any.whl",
                           "a--1-py3-none-any.whl", "a-1-b-py3-none-any.whl", "a-1-py3.-none-any.whl"}) {
    EXPECT_FALSE(WheelName::parse(text)) << text;
  }
}

TEST(WheelName, IsSafeInAPath) {
  for (const std::string& build : texts_from({"a", "1", "..", "/", "\n", " "}, 3)) {
    ASSERT_EQ(WheelName::parse("a-1-1" + build + "-py3-none-any.whl").has_value(),
              build.find_first_of("/\n ") == std::string::npos)
        << build;
  }
}

TEST(Tags, ExpansionIsLimited) {
  const std::string ten = "a.b.c.d.e.f.g.h.i.j";
  EXPECT_EQ(expand_tags(ten + "-" + ten + "-" + ten).size(), 1000);
  EXPECT_TRUE(expand_tags(ten + "-" + ten + "-" + ten + ".k").empty());
}

TEST(Tags, AreRankedForTheTarget) {
  const SupportedTags supported({.python = {3, 11}, .machine = "x86_64", .glibc = MinorVersion{2, 28}});
  std::optional<std::size_t> previous;
  for (const char* tag : {"cp311-cp311-manylinux_2_28_x86_64", "cp311-cp311-manylinux2014_x86_64",
                          "cp311-cp311-linux_x86_64", "cp38-abi3-manylinux1_x86_64", "py2.py3-none-any"}) {
    EXPECT_GT(supported.rank(expand_tags(tag)), previous) << tag;
    previous = supported.rank(expand_tags(tag));
  }
  for (const char* tag : {"cp311-cp311-manylinux_2_29_x86_64", "cp312-abi3-linux_x86_64", "cp310-cp310-linux_x86_64",
                          "py3-none-manylinux2014_aarch64", "py3-none-musllinux_1_2_x86_64", "py2-none-any"}) {
    EXPECT_FALSE(supported.rank({tag})) << tag;
  }
}

TEST(Tags, ManylinuxNeedsGlibcAndAbi3NeedsTheGil) {
  const SupportedTags supported({.python = {3, 13}, .free_threaded = true, .machine = "x86_64"});
  EXPECT_TRUE(supported.rank({"cp313-cp313t-linux_x86_64"}));
  EXPECT_FALSE(supported.rank({"cp313-cp313t-manylinux1_x86_64"}));
  EXPECT_FALSE(supported.rank({"cp313-abi3-linux_x86_64"}));
}

}  // namespace
}  // namespace cswbuild::pyspec
