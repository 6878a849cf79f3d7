#include "pyspec/bytecode.h"

#include <gtest/gtest.h>

#include "pieces.h"
#include "pyspec/marshal.h"
#include "support/archive/little_endian.h"
#include "support/held.h"

namespace cswbuild::pyspec {
namespace {

using namespace std::string_literals;

std::string word(std::size_t number) {
  std::string bytes;
  append_uint32(bytes, number);
  return bytes;
}

// Marshalled code of Python 3.11 that has nothing but this tuple of constants.
std::string code_with(const std::string& constants) {
  const std::string no_bytes = "s" + word(0);
  return "c" + std::string(20, '\0') + no_bytes + constants + ")\0)\0"s + no_bytes + "z\3oldz\1mz\1m" + word(1) +
         no_bytes + no_bytes;
}

std::string canonical(const std::string& code, int minor = 11) { return canonical_code(code, "/new.py", {3, minor}); }

std::string bytecode_refusal(const std::string& code, int minor = 11) {
  return refusal([&] { canonical(code, minor); });
}

// Tuples that each hold the one before, `width` times over, by reference.
std::string reference_ladder(std::size_t rungs, char width) {
  std::string constants = "(" + word(rungs + 1) + "\xFA\1a";
  for (std::size_t rung = 0; rung < rungs; ++rung) {
    constants += {'\xA9', width};
    for (char i = 0; i < width; ++i) {
      constants += "r" + word(rung);
    }
  }
  return code_with(constants);
}

TEST(PycHeader, ReadsBothKinds) {
  const std::string bytes = timestamp_pyc_header(0x0A0D0DA7, 0x100000002, 3);
  EXPECT_EQ(bytes, "\xA7\r\r\n" + word(0) + word(2) + word(3));
  const PycHeader dated = held(PycHeader::parse(bytes));
  EXPECT_EQ(std::tuple(dated.magic, dated.hash_based, dated.source_mtime, dated.source_size),
            std::tuple(0x0A0D0DA7U, false, 2U, 3U));
  const PycHeader hashed = held(PycHeader::parse("\xA7\r\r\n" + word(3) + word(2) + word(1)));
  EXPECT_TRUE(hashed.hash_based);
  EXPECT_EQ(hashed.source_hash, 0x100000002);
}

TEST(PycHeader, RefusesOtherBytes) {
  EXPECT_FALSE(PycHeader::parse("\xA7\r\r\n" + word(0) + word(0)));
  EXPECT_FALSE(PycHeader::parse("\xA7\r\r\n" + word(4) + word(0) + word(0)));
  EXPECT_FALSE(PycHeader::parse("this is not a pyc file"));
}

TEST(PycHeader, HashesSourceAsEachPythonDoes) {
  EXPECT_EQ(pyc_source_hash("x=1\n", 0x0A0D0D6F, {3, 10}), 0xF9EC5B57495A89A5);
  EXPECT_EQ(pyc_source_hash("x=1\n", 0x0A0D0DA7, {3, 11}), 0x870DE8F9D5A11DF7);
}

TEST(CanonicalCode, ReplacesTheFileNameButNoEqualConstant) {
  EXPECT_NE(canonical(code_with(")\0"s)).find("/new.py"), std::string::npos);
  EXPECT_EQ(canonical(code_with(")\0"s)).find("old"), std::string::npos);
  EXPECT_NE(canonical(code_with(")\1z\3old")).find("old"), std::string::npos);
}

TEST(CanonicalCode, IgnoresReferencesInterningAndSetOrder) {
  const std::string expected = canonical(code_with(")\2z\1x>" + word(2) + "z\1xz\1y"));
  EXPECT_EQ(canonical(code_with(")\2\xDA\1x\xBE" + word(2) + "Z\1yr" + word(0))), expected);
  EXPECT_EQ(canonical(code_with("(" + word(2) + "t" + word(1) + "x>" + word(2) + "a" + word(1) + "yz\1x")), expected);
  EXPECT_NE(canonical(code_with(")\2z\1y>" + word(2) + "z\1xz\1y")), expected);
}

TEST(CanonicalCode, KeepsSharing) {
  const std::string code = reference_ladder(500, 2);
  EXPECT_LE(canonical(code).size(), code.size() + 16);
}

TEST(CanonicalCode, RefusesCyclesAndDeepNesting) {
  const std::string prefix = "the bytecode is not valid: ";
  EXPECT_EQ(bytecode_refusal(code_with("\xA9\1r" + word(0))), prefix + "a reference leads to no whole object");
  EXPECT_EQ(bytecode_refusal(code_with(")\1r" + word(7))), prefix + "a reference leads to no whole object");
  EXPECT_EQ(bytecode_refusal(reference_ladder(marshal_depth_limit, 1)),
            prefix + "it passes the limit of 2000 levels of nesting");
  std::string nested;
  for (int i = 0; i < 100'000; ++i) {
    nested += ")\1";
  }
  EXPECT_EQ(bytecode_refusal(code_with(nested + "N")), prefix + "it passes the limit of 2000 levels of nesting");
}

TEST(CanonicalCode, RefusesWhatThisPythonNeverWrites) {
  for (const std::string& code :
       {"N"s, code_with(")\0"s) + "N", code_with("N"), code_with(")\1[" + word(0)), code_with(")\1z\1\xE9"),
        code_with("(" + word(0xFFFFFFFF)), code_with(")\1l" + word(0x80000000))}) {
    EXPECT_NE(bytecode_refusal(code), "");
  }
  EXPECT_NE(bytecode_refusal(code_with(")\0"s), 10), "");
  EXPECT_NE(bytecode_refusal(code_with(")\1:NNN"), 13), "");
  EXPECT_EQ(bytecode_refusal(code_with(")\1:NNN"), 14), "");
  EXPECT_EQ(bytecode_refusal(code_with(")\0"s), 7), "the bytecode format of Python 3.7 is unknown");
}

TEST(CanonicalCode, DamageIsRefusedOrGivesAFixedPoint) {
  const std::string code = code_with(")\4\xFA\1x>" + word(2) + "r" + word(0) + "i" + word(5) + "l" + word(1) + "ab" +
                                     code_with(")\1g" + word(0) + word(0x7FF80000)));
  ASSERT_EQ(bytecode_refusal(code), "");
  for (std::size_t size = 0; size < code.size(); ++size) {
    ASSERT_NE(bytecode_refusal(code.substr(0, size)), "") << size;
  }
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = code;
    damaged[random() % code.size()] = static_cast<char>(random());
    if (std::string result; refusal([&] { result = canonical(damaged); }).empty()) {
      ASSERT_EQ(canonical(result), result) << round;
    }
  }
}

}  // namespace
}  // namespace cswbuild::pyspec
