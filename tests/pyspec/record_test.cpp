#include "pyspec/record.h"

#include <gtest/gtest.h>

#include "pieces.h"
#include "support/text/encoding.h"

namespace cswbuild::pyspec {
namespace {

TEST(Record, IsCsv) {
  const std::vector<RecordRow> rows{{"a.py", "sha256=x", 3}, {"b,\"c\"\n.txt", "", {}}, {"../short", "", {}}};
  EXPECT_EQ(parse_record("a.py,sha256=x,3\r\n\r\n\"b,\"\"c\"\"\n.txt\",,\n../short"), rows);
}

TEST(Record, AnErrorNamesTheLine) {
  const auto error = [](std::string_view row) { return refusal([&] { parse_record("a,,\n\n" + std::string(row)); }); };
  EXPECT_EQ(error("\"b,,\n"), "line 3: a quote is never closed");
  EXPECT_EQ(error("\"b\"c,,"), "line 3: text follows a closing quote");
  EXPECT_EQ(error("b,,-1"), "line 3: the size is not a number");
  EXPECT_EQ(error("b,,1,2"), "line 3: the row has more than three fields");
  EXPECT_EQ(error(",,"), "line 3: the path is empty or holds a NUL byte");
  EXPECT_EQ(error({"a\0b,,", 5}), "line 3: the path is empty or holds a NUL byte");
}

TEST(Record, SurvivesFormatting) {
  std::vector<RecordRow> rows;
  for (const std::string& text : texts_from({"a", ",", "\"", "\n", "\r", " ", "\xFF"})) {
    rows.push_back({text + "p", text, text.empty() ? std::nullopt : std::optional(text.size())});
  }
  EXPECT_TRUE(parse_record(format_record(rows)) == rows);
}

TEST(Record, AnyTextIsReadOrRefused) {
  for (const std::string& text : texts_from({"a", "1", ",", "\"", "\n", "\r"})) {
    std::vector<RecordRow> rows;
    const std::string error = refusal([&] { rows = parse_record(text); });
    ASSERT_TRUE(error.empty() ? parse_record(format_record(rows)) == rows : error.starts_with("line ")) << text;
  }
}

TEST(Record, ReadsEachSpellingOfSha256) {
  const std::string hash(32, '\xFB');
  EXPECT_EQ(record_hash(hash), "sha256=-_v7-_v7-_v7-_v7-_v7-_v7-_v7-_v7-_v7-_v7-_s");
  for (const std::string& text : {record_hash(hash), "sha256=" + to_base64(hash), "sha256=" + to_hex(hash)}) {
    EXPECT_EQ(recorded_sha256({"a", text, {}}), hash);
  }
  for (const std::string& text : {std::string(), std::string("sha256=YQ"), "blake2s=" + to_base64url(hash)}) {
    EXPECT_FALSE(recorded_sha256({"a", text, {}}));
  }
}

}  // namespace
}  // namespace cswbuild::pyspec
