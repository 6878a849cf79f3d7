#include "cluster/client/text_proto.h"

#include <gmock/gmock.h>

#include <random>

namespace cswbuild::cluster {
namespace {

std::string proto_value_at(std::string_view text, const TextPath& path) {
  const TextValue root = parse_text_proto(text);
  const auto fields = find_fields(root, path);
  return fields.empty() ? "(none)" : fields.back()->values.back().text;
}

std::string proto_complaint(std::string_view text) {
  try {
    parse_text_proto(text);
    return "(accepted)";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(TextProto, ReadsEverySpellingOfAField) {
  for (const std::string_view text : {"a { b: 'x' }", "a:<b:\"x\">", "a{c:1,b:'x';};", "a: [{b: 'y'}, <b: ['w', 'x']>]",
                                      "a { b: '' # c\n 'x' }", "\xEF\xBB\xBF# }\r\na {\r\n b: '\\170'\r\n}\r\n",
                                      "# c\ra { b: '\\x78' }", "[p.q/r] { e: [] } a { b: '\\u0078' }"}) {
    EXPECT_EQ(proto_value_at(text, text_path("a.b")), "x") << text;
  }
  EXPECT_EQ(proto_value_at(R"(a: "#}\"\n\u00e9\U0001F600")", text_path("a")), "#}\"\né😀");
  EXPECT_EQ(proto_value_at("# a: 1\nb: 'a: 1'", text_path("a")), "(none)");
}

TEST(TextProto, NamesTheLineAndTheCause) {
  EXPECT_EQ(proto_complaint("\na {\n b: 1\n"), "line 2: `a` is never closed by `}`");
  EXPECT_EQ(proto_complaint("a {\n>"), "line 2: expected the name of a field, found `>`");
  EXPECT_EQ(proto_complaint("a = 1"), "line 1: expected `:` or `{` after `a`, found `=`");
  EXPECT_EQ(proto_complaint("a:\n\n"), "line 1: expected a value for `a`, but the text ends");
  EXPECT_EQ(proto_complaint("a: “x”"), "line 1: expected a value for `a`, found `“`, which is not ASCII");
  EXPECT_EQ(proto_complaint("a: 'x\n'"), "line 1: a string is not closed before the line ends");
  EXPECT_EQ(proto_complaint("a: '\\xg'"), "line 1: a string has a malformed escape");
  EXPECT_EQ(proto_complaint("\n# caf\xE9\n"), "line 2: the byte 0xe9 is not UTF-8 text");
  EXPECT_EQ(proto_complaint(std::string_view("a\0:\0", 4)), "line 1: the text is UTF-16");
  EXPECT_THAT(proto_complaint("a.b: 1"), testing::HasSubstr("nest with braces"));
}

TEST(TextProto, HasLimits) {
  std::string nested;
  for (std::size_t depth = 0; depth < text_proto_depth_limit; ++depth) {
    nested.insert(0, "a{").append("}");
  }
  EXPECT_EQ(proto_complaint(nested), "(accepted)");
  EXPECT_EQ(proto_complaint("a{" + nested + "}"), "line 1: messages nest more than 64 deep");
  EXPECT_THAT(proto_complaint(std::string(text_proto_size_limit + 1, ' ')), testing::HasSubstr("larger than"));
}

TEST(TextProto, SetsAFieldInTheLayoutThatIsThere) {
  const auto set = [](std::string_view text) { return set_field(text, text_path("a.b"), "true"); };
  EXPECT_EQ(set(""), "a {\n  b: true\n}\n");
  EXPECT_EQ(set("c: 1 # end"), "c: 1 # end\na {\n  b: true\n}\n");
  EXPECT_EQ(set("a {\r\n\tc: 1 # why\r\n}\r\n"), "a {\r\n\tc: 1 # why\r\n\tb: true\r\n}\r\n");
  EXPECT_EQ(set("a <c:1>"), "a <c:1 b: true >");
  EXPECT_EQ(set("a { b : f ; } # kept"), "a { b : true ; } # kept");
  EXPECT_THROW(set("a: 1"), Error);
}

TEST(TextProto, SetsTheEntryOfAMapThatCounts) {
  const TextPath path{{"m", "k"}, {"value"}};
  EXPECT_EQ(set_field("m { key: 'j' }\n", path, "1"), "m { key: 'j' }\nm {\n  key: \"k\"\n  value: 1\n}\n");
  EXPECT_EQ(set_field("m: [{key: 'k' value: 0}, {key: 'k'}]", path, "1"),
            "m: [{key: 'k' value: 0}, {key: 'k' value: 1 }]");
}

TEST(TextProto, AnyBytesSurviveAsAString) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) {
    bytes += {static_cast<char>(byte), '7'};
  }
  EXPECT_EQ(proto_value_at("a: " + text_proto_string(bytes), text_path("a")), bytes);
}

TEST(TextProto, EditsOfRandomTextsReadBack) {
  const std::vector<std::string> pieces{"a{", "a<", "}", "}", ">", "b:1", "b:'x'", "c:[]", "c:t", " ",   " ",
                                        "\n", "#",  ",", ";", "'", "\\",  "a{}",   "\r\n", "[",   "\xC3"};
  std::mt19937 random(5);
  int accepted = 0;
  for (int round = 0; round < 10000; ++round) {
    std::string text;
    for (auto count = random() % 8; count > 0; --count) {
      text += pieces[random() % pieces.size()];
    }
    if (proto_complaint(text) != "(accepted)") {
      continue;
    }
    ++accepted;
    ASSERT_EQ(proto_value_at(set_field(text, text_path("a.b"), "new"), text_path("a.b")), "new") << text;
    const TextValue root = parse_text_proto(text);
    for (const TextField& field : root.fields) {
      const std::string rest = apply_edits(text, {removal_of(text, field)});
      ASSERT_EQ(parse_text_proto(rest).fields.size(), root.fields.size() - 1) << text;
    }
  }
  EXPECT_GT(accepted, 1000);
}

}  // namespace
}  // namespace cswbuild::cluster
