#include "support/text/text.h"

#include <random>

#include "scratch.h"
#include "support/fs/path.h"
#include "support/text/encoding.h"
#include "support/text/json.h"

namespace cswbuild {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST(Text, SplitsAndTrims) {
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(trim("  "), "");
  EXPECT_THAT(split(",a;;b,", ",;"), ElementsAre("a", "b"));
  EXPECT_EQ(split_once("a==b==c", "=="), (std::pair<std::string_view, std::string_view>{"a", "b==c"}));
  EXPECT_FALSE(split_once("a", "="));
}

TEST(Text, LinesKeepEmptyOnesAndDropMarkAndCarriageReturn) {
  EXPECT_THAT(lines("\xEF\xBB\xBFone\r\n\ntwo"), ElementsAre("one", "", "two"));
  EXPECT_THAT(lines("one\n"), ElementsAre("one"));
}

TEST(Text, DecodesByTheMarkAloneAndEndsLinesAsPythonDoes) {
  using namespace std::string_view_literals;
  for (const auto bytes :
       {"\xEF\xBB\xBF\U0001F600\r\n"sv, "\xFF\xFE\x3D\xD8\0\xDE\r\0"sv, "\xFE\xFF\xD8\x3D\xDE\0\0\n"sv,
        "\xFF\xFE\0\0\0\xF6\1\0\n\0\0\0"sv, "\0\0\xFE\xFF\0\1\xF6\0\0\0\0\n"sv}) {
    EXPECT_EQ(decode_text(bytes), "\U0001F600\n");
  }
  EXPECT_EQ(decode_text("\xFE\xFF\xD8\x3D\0xy"sv), "\uFFFDx\uFFFD");
  EXPECT_EQ(decode_text("\xFF\xFE"), "");
  EXPECT_EQ(decode_text("caf\xE9\r\r\nx\0"sv), "caf\xE9\n\nx\0"sv);
}

TEST(Text, ReplacesWithoutRescanning) {
  EXPECT_EQ(replace_all("a-a", "a", "aa"), "aa-aa");
  EXPECT_EQ(replace_all("ab", "", "x"), "ab");
  EXPECT_EQ(to_lower("AZ-\xC3\x89"), "az-\xC3\x89");
}

TEST(Text, NumbersAreDigitsAlone) {
  EXPECT_EQ(parse_unsigned("18446744073709551615"), UINT64_MAX);
  for (const char* text : {"", "-1", "+1", " 1", "1 ", "0x1", "18446744073709551616"}) {
    EXPECT_FALSE(parse_unsigned(text)) << text;
  }
}

TEST(Text, SpellsAmountsForPeople) {
  EXPECT_EQ(human_size(999), "999 B");
  EXPECT_EQ(human_size(12'345'678), "12.3 MB");
  EXPECT_EQ(human_size(999'999), "1.0 MB");
  EXPECT_EQ(count_of(1, "file"), "1 file");
  EXPECT_EQ(count_of(0, "file"), "0 files");
  EXPECT_EQ(quoted_list({"a", "b", "c"}), "`a`, `b` and `c`");
  const std::string list = quoted_list({"a", "b, and c", "d"});
  EXPECT_EQ(with_short_lists("`x`: " + list + " or " + list + ".", 2),
            "`x`: `a`, `b, and c` and 1 more or `a`, `b, and c` and 1 more.");
  for (const std::string& whole :
       {list, std::string("`a`, `b`, `c`, `d` or `e`"), std::string("`a`, `"), std::string("`")}) {
    EXPECT_EQ(with_short_lists(whole, 3), whole);
  }
}

TEST(Text, AnEmptyVariableIsUnset) {
  const ScopedVariable empty("TEST_EMPTY", "");
  EXPECT_FALSE(environment_variable("TEST_EMPTY"));
}

TEST(Encoding, SpellsKnownValues) {
  EXPECT_EQ(to_hex("\x01\xfe"), "01fe");
  EXPECT_EQ(to_base64("\xfb\xff"), "+/8=");
  EXPECT_EQ(to_base64url("\xfb\xff"), "-_8");
}

TEST(Encoding, RefusesWhatIsNotEncoded) {
  for (const char* text : {"a", "0g", "-1", " 1"}) {
    EXPECT_FALSE(from_hex(text)) << text;
  }
  for (const char* text : {"A", "AA=A", "AA!A", " AAA", "AAA\n"}) {
    EXPECT_FALSE(from_base64(text)) << text;
  }
}

TEST(Encoding, TellsUtf8FromOtherBytes) {
  EXPECT_TRUE(is_utf8("a\u00e9\u20ac\U0001D70B"));
  for (const char* other : {"caf\xE9", "\x80", "\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    EXPECT_FALSE(is_utf8(other)) << other;
  }
}

TEST(Encoding, AnyBytesComeBack) {
  std::mt19937 random(1);
  for (std::string bytes; bytes.size() < 200; bytes += static_cast<char>(random())) {
    EXPECT_EQ(from_hex(to_hex(bytes)), bytes);
    EXPECT_EQ(from_base64(to_base64(bytes)), bytes);
    EXPECT_EQ(from_base64(to_base64url(bytes)), bytes);
  }
}

TEST(Path, TakesApart) {
  EXPECT_EQ(parent_of("a/b/c"), "a/b");
  EXPECT_EQ(parent_of("/c"), "");
  EXPECT_EQ(name_of("a/b/c"), "c");
  EXPECT_EQ(name_of("c"), "c");
  EXPECT_EQ(relative_to("a/b/c", "a"), "b/c");
  EXPECT_EQ(relative_to("a", "a"), "");
  EXPECT_EQ(relative_to("/a", "/"), "a");
  EXPECT_FALSE(relative_to("ab", "a"));
}

TEST(Path, JoinsAsTheStandardLibraryDoes) {
  std::mt19937 random(1);
  const auto any_path = [&] {
    constexpr std::array parts{"a/", "bc/", "../", "./", ".//", "..d/"};
    std::string path = random() % 4 == 0 ? "/" : "";
    for (auto count = random() % 5; count > 0; --count) {
      path += parts.at(random() % parts.size());
    }
    return path;
  };
  for (int round = 0; round < 2000; ++round) {
    const std::string folder = any_path();
    const std::string path = any_path() + "z";
    ASSERT_EQ(join_path(folder, path), (fs::path(folder) / path).lexically_normal().native()) << folder << " " << path;
  }
  EXPECT_EQ(join_path("/a", "../.."), "/");
  EXPECT_EQ(join_path("a", ".."), "");
}

TEST(Path, XdgFolderMustBeAbsolute) {
  const ScopedVariable home("HOME", "/home/user");
  const ScopedVariable absolute("XDG_CACHE_HOME", "/fast");
  const ScopedVariable relative("XDG_DATA_HOME", "data");
  EXPECT_EQ(xdg_directory("XDG_CACHE_HOME", ".cache"), "/fast");
  EXPECT_EQ(xdg_directory("XDG_DATA_HOME", ".local/share"), "/home/user/.local/share");
}

TEST(Json, LimitsNestingButNotBracketsInStrings) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(parse_json(nested(64), "it").is_array());
  const Error deep = error_of([&] { parse_json(nested(65), "it"); });
  EXPECT_THAT(deep.what(), HasSubstr("limit of 64"));
  EXPECT_THAT(deep.hint(), HasSubstr("what you meant to name"));
  EXPECT_TRUE(parse_json(R"("\")" + nested(100) + '"', "it").is_string());
}

TEST(Json, ErrorsNameThePlaceAndQuoteNothing) {
  const Error syntax = error_of([] { parse_json("{\n\"auth\": \"secret\\q\"}", "`auth.json`"); });
  EXPECT_THAT(syntax.what(), AllOf(HasSubstr("`auth.json`"), HasSubstr("line 2"), Not(HasSubstr("secret"))));
  EXPECT_THAT(error_of([] { parse_json("1e999", "it"); }).what(), HasSubstr("too large"));
  const Error shape =
      error_of([] { read_json("{}", "the manifest", [](const Json& json) { return json.at("size"); }); });
  EXPECT_THAT(shape.what(), AllOf(HasSubstr("the manifest"), HasSubstr("size")));
}

TEST(Json, TextIsSortedAndAlwaysValid) { EXPECT_EQ(to_text({{"b", "\xff"}, {"a", 1}}), "{\"a\":1,\"b\":\"\uFFFD\"}"); }

TEST(Text, SizesHaveUnits) {
  EXPECT_EQ(parse_size("12"), 12);
  EXPECT_EQ(parse_size("500MB"), 500'000'000);
  EXPECT_EQ(parse_size("2 GiB"), 2 * GiB);
  for (const char* wrong : {"", "GB", "1.5GB", "-1", "3 bananas", "99999999999T"}) {
    EXPECT_EQ(parse_size(wrong), std::nullopt) << wrong;
  }
}

}  // namespace
}  // namespace cswbuild
