#include "cluster/client/text_proto.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "support/encoding.h"
#include "support/text.h"

namespace cswbuild::cluster {
namespace {

bool is_proto_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         contains("_.+-", std::string_view(&c, 1));
}

void append_code_point(std::string& text, std::uint32_t point) {
  if (point < 0x80) {
    text += static_cast<char>(point);
    return;
  }
  unsigned more = 1 + static_cast<unsigned>(point >= 0x800) + static_cast<unsigned>(point >= 0x10000);
  text += static_cast<char>((0xFF80U >> more) | (point >> (6 * more)));
  while (more-- > 0) {
    text += static_cast<char>(0x80U | ((point >> (6 * more)) & 0x3FU));
  }
}

void require_utf8_proto(std::string_view text) {
  if (text.size() > text_proto_size_limit) {
    throw Error::malformed(fmt::format("it is larger than {}", human_size(text_proto_size_limit)));
  }
  const bool wide =
      text.size() >= 4 && (text[0] == '\0') != (text[1] == '\0') && (text[2] == '\0') != (text[3] == '\0');
  if (wide || text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw Error(Failure::usage, "line 1: the text is UTF-16", "save it as UTF-8");
  }
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t length = utf8_character_size(text.substr(at));
    if (length == 0 || text[at] == '\0') {
      throw malformed_at(text, at, fmt::format("the byte 0x{:02x} is not UTF-8 text", text[at] & 0xFF));
    }
    at += length;
  }
}

class TextProtoParser {
 public:
  explicit TextProtoParser(std::string_view text) : text_(text), at_(text.starts_with("\xEF\xBB\xBF") ? 3 : 0) {}

  TextValue document() {
    TextValue root{.end = text_.size()};
    while (peek() != '\0') {
      root.fields.push_back(field(0));
    }
    return root;
  }

 private:
  /// The next character that is neither space nor comment; NUL at the end.
  char peek() {
    while ((at_ = std::min(text_.find_first_not_of(" \t\r\n\f\v", at_), text_.size())) < text_.size()) {
      if (text_[at_] != '#') {
        return text_[at_];
      }
      at_ = text_.find_first_of("\r\n", at_);
    }
    return '\0';
  }

  bool take(char wanted) {
    if (peek() != wanted) {
      return false;
    }
    taken_ = ++at_;
    return true;
  }

  std::string_view word() {
    peek();
    const std::size_t begin = at_;
    while (at_ < text_.size() && is_proto_word_character(text_[at_])) {
      taken_ = ++at_;
    }
    return text_.substr(begin, at_ - begin);
  }

  Error expected(std::string_view what) {
    if (peek() == '\0') {
      return malformed_at(text_, taken_, fmt::format("expected {}, but the text ends", what));
    }
    const std::size_t place = at_;
    const std::size_t length = utf8_character_size(text_.substr(place));
    const std::string_view found = is_proto_word_character(text_[place]) ? word() : text_.substr(place, length);
    return malformed_at(
        text_, place,
        fmt::format("expected {}, found `{}`{}", what, found.substr(0, 40), length > 1 ? ", which is not ASCII" : ""));
  }

  std::string extension_name() {
    std::string name = "[";
    do {
      name += word();
      name += '/';
    } while (take('/'));
    if (!take(']')) {
      throw expected("`]`");
    }
    name.back() = ']';
    return name;
  }

  std::string field_name() {
    if (take('[')) {
      return extension_name();
    }
    const std::string_view name = word();
    if (name.empty()) {
      throw expected("the name of a field");
    }
    if (name.find_first_of(".+-") != std::string_view::npos) {
      throw malformed_at(text_, at_,
                         fmt::format("`{}` is not the name of a field{}", name.substr(0, 80),
                                     contains(name, ".") ? "; fields nest with braces, as in `a { b: true }`" : ""));
    }
    return std::string(name);
  }

  TextField field(std::size_t depth) {
    TextField result{.begin = at_};
    result.name = field_name();
    const bool colon = take(':');
    result.list = take('[');
    if (!result.list || !take(']')) {
      do {
        result.values.push_back(value(result.name, colon, depth));
      } while (result.list && take(','));
      if (result.list && !take(']')) {
        throw expected("`,` or `]`");
      }
    }
    if (!take(',')) {
      take(';');
    }
    result.end = taken_;
    return result;
  }

  TextValue value(std::string_view name, bool colon, std::size_t depth) {
    const char first = peek();
    TextValue result{.begin = at_};
    if (take('{') || take('<')) {
      result.fields = fields_until(first == '{' ? '}' : '>', name, depth + 1);
    } else if (!colon) {
      throw expected(fmt::format("`:` or `{{` after `{}`", name));
    } else if (first == '"' || first == '\'') {
      result.kind = TextValue::Kind::string;
      while (peek() == '"' || peek() == '\'') {
        append_string(result.text);
      }
    } else {
      result.kind = TextValue::Kind::word;
      result.text = word();
      if (result.text.empty()) {
        throw expected(fmt::format("a value for `{}`", name));
      }
    }
    result.end = taken_;
    return result;
  }

  std::vector<TextField> fields_until(char closer, std::string_view name, std::size_t depth) {
    const std::size_t opened = at_;
    if (depth > text_proto_depth_limit) {
      throw malformed_at(text_, opened, fmt::format("messages nest more than {} deep", text_proto_depth_limit));
    }
    std::vector<TextField> fields;
    while (!take(closer)) {
      if (peek() == '\0') {
        throw malformed_at(text_, opened, fmt::format("`{}` is never closed by `{}`", name, closer));
      }
      fields.push_back(field(depth));
    }
    return fields;
  }

  char string_character() {
    if (at_ == text_.size() || text_[at_] == '\n' || text_[at_] == '\r') {
      throw malformed_at(text_, at_, "a string is not closed before the line ends");
    }
    return text_[at_++];
  }

  void append_string(std::string& result) {
    const char quote = text_[at_++];
    for (char c = string_character(); c != quote; c = string_character()) {
      if (c == '\\') {
        append_escape(result);
      } else {
        result += c;
      }
    }
    taken_ = at_;
  }

  std::uint32_t escaped_number(int base, std::size_t least, std::size_t most) {
    const std::string_view digits = text_.substr(at_, most);
    std::uint32_t number = 0;
    const std::size_t count = std::from_chars(digits.begin(), digits.end(), number, base).ptr - digits.begin();
    if (count < least || number > 0x10FFFF) {
      throw malformed_at(text_, at_, "a string has a malformed escape");
    }
    at_ += count;
    return number;
  }

  void append_escape(std::string& result) {
    constexpr std::string_view letters = "abfnrtv\\'\"";
    constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\'\"";
    const char c = string_character();
    if (const std::size_t index = letters.find(c); index != std::string_view::npos) {
      result += meanings[index];
    } else if (c >= '0' && c <= '7') {
      --at_;
      result += static_cast<char>(escaped_number(8, 1, 3));
    } else if (c == 'x') {
      result += static_cast<char>(escaped_number(16, 1, 2));
    } else if (c == 'u' || c == 'U') {
      append_code_point(result, c == 'u' ? escaped_number(16, 4, 4) : escaped_number(16, 8, 8));
    } else {
      // Python's parser keeps an escape that it does not know.
      result += {'\\', c};
    }
  }

  std::string_view text_;
  std::size_t at_;
  std::size_t taken_ = 0;  ///< Where the last token ended.
};

}  // namespace

std::optional<bool> TextValue::as_bool() const {
  if (kind == Kind::word && (text == "true" || text == "True" || text == "t" || text == "1")) {
    return true;
  }
  if (kind == Kind::word && (text == "false" || text == "False" || text == "f" || text == "0")) {
    return false;
  }
  return std::nullopt;
}

TextValue parse_text_proto(std::string_view text) {
  require_utf8_proto(text);
  return TextProtoParser(text).document();
}

Error malformed_at(std::string_view text, std::size_t offset, std::string_view cause) {
  const char line_end = contains(text, "\n") ? '\n' : '\r';
  return Error::malformed(fmt::format("line {}: {}", 1 + std::ranges::count(text.substr(0, offset), line_end), cause));
}

std::string text_proto_string(std::string_view bytes) {
  std::string literal = "\"";
  for (const char c : bytes) {
    if (c < ' ' || c > '~' || c == '"' || c == '\\') {
      literal += fmt::format("\\{:03o}", c & 0xFF);
    } else {
      literal += c;
    }
  }
  return literal + '"';
}

}  // namespace cswbuild::cluster
