#include "pyspec/metadata.h"

#include <gtest/gtest.h>

#include "pieces.h"

namespace cswbuild::pyspec {
namespace {

TEST(Metadata, ReadsHeadersInAnyCaseAndLineEnding) {
  const Metadata metadata = Metadata::parse(
      "\xEF\xBB\xBFname: Demo\r\nVERSION:1.0 \r\nSummary: caf\xE9: au lait\nLicense: one\n        \n        Name: two\n"
      "Requires-Dist: a\nRequires-Dist: b;\n extra == 'x'\nRequires-Python: >=3.8\nLicense-Expression: MIT\n"
      "Classifier: A :: B");
  EXPECT_EQ(metadata.name, "Demo");
  EXPECT_EQ(metadata.version, "1.0");
  EXPECT_EQ(metadata.summary, "caf\xE9: au lait");
  EXPECT_EQ(metadata.license, "one  Name: two");
  EXPECT_EQ(metadata.requires_dist, (std::vector<std::string>{"a", "b; extra == 'x'"}));
  EXPECT_EQ(metadata.license_expression, "MIT");
  EXPECT_EQ(metadata.classifiers, std::vector<std::string>{"A :: B"});
}

TEST(Metadata, NamesTheMissingHeader) {
  EXPECT_EQ(refusal([] { Metadata::parse(""); }), "the `Name` header is missing");
  EXPECT_EQ(refusal([] { Metadata::parse("Name: a\nsome prose\nVersion: 1\n"); }), "the `Version` header is missing");
}

TEST(Metadata, NeverReadsTheDescription) {
  for (const std::string& body : texts_from({"Requires-Dist: x", "Name: y", "\n", "\r\n", " ", ":", "\xFF"})) {
    const Metadata metadata = Metadata::parse("Name: a\r\nVersion: 1\r\n\r\n" + body);
    ASSERT_EQ(metadata.name + metadata.version, "a1");
    ASSERT_TRUE(metadata.requires_dist.empty());
  }
}

TEST(Metadata, ListsWheelTags) {
  EXPECT_EQ(parse_wheel_tags("Wheel-Version: 1.0\nTag: py2-none-any\nTag: py3-none-any\n\n"),
            (std::vector<std::string>{"py2-none-any", "py3-none-any"}));
}

}  // namespace
}  // namespace cswbuild::pyspec
