#include "pyspec/source.h"

#include <algorithm>
#include <cctype>

#include "support/text/lexing.h"
#include "support/text/text.h"

namespace cswbuild::pyspec {
namespace {

using TokenKind = SourceToken::Kind;

bool is_in_source_word(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || byte > 127;
}

bool starts_a_string(std::string_view text) { return text.starts_with('"') || text.starts_with('\''); }

/// `text` starts at the opening quote. One that is not closed ends with its line, or with the text if it is tripled.
std::string_view take_string_body(std::string_view& text) {
  const bool is_tripled = text.starts_with(R"(""")") || text.starts_with("'''");
  const std::string_view quote = text.substr(0, is_tripled ? 3 : 1);
  text.remove_prefix(quote.size());
  std::size_t end = 0;
  while (end < text.size() && !text.substr(end).starts_with(quote) && (is_tripled || text[end] != '\n')) {
    end += text[end] == '\\' ? 2 : 1;
  }
  const std::string_view body = text.substr(0, end);
  text.remove_prefix(body.size());
  take(text, quote);
  return body;
}

/// Takes one token, or one blank. A string's prefix is dropped. Returns whether it was an f-string.
bool take_source_token(std::string_view& text, std::vector<SourceToken>& tokens) {
  const std::string_view word = take_while(text, is_in_source_word);
  if (starts_a_string(text) && word.size() <= 2 && word.find_first_not_of("bBfFrRuU") == std::string_view::npos) {
    tokens.push_back({TokenKind::string, take_string_body(text)});
    return word.find_first_of("fF") != std::string_view::npos;
  }
  if (!word.empty()) {
    tokens.push_back({TokenKind::word, word});
    return false;
  }
  if (std::isspace(static_cast<unsigned char>(text.front())) == 0) {
    tokens.push_back({TokenKind::sign, text.substr(0, 1)});
  }
  text.remove_prefix(1);
  return false;
}

/// Replaces the last token, an f-string, with its pieces of text and the code of its fields.
void open_format_string(std::vector<SourceToken>& tokens) {
  std::string_view rest = tokens.back().text;
  tokens.pop_back();
  do {
    tokens.push_back({TokenKind::string, take_while(rest, [](char c) { return c != '{'; })});
    if (!take(rest, "{{") && take(rest, "{")) {
      for (std::string_view field = take_while(rest, [](char c) { return c != '}'; }); !field.empty();) {
        take_source_token(field, tokens);
      }
      take(rest, "}");
    }
  } while (!rest.empty());
}

SourceLine take_source_line(std::string_view& text) {
  SourceLine line{.indent = take_while(text, is_blank).size()};
  for (int depth = 0; !text.empty() && (depth > 0 || !take(text, "\n"));) {
    if (text.starts_with('#')) {
      take_while(text, [](char c) { return c != '\n'; });
    } else if (!take(text, "\\\n") && !take(text, "\\\r\n")) {
      depth +=
          static_cast<int>(contains("([{", text.substr(0, 1))) - static_cast<int>(contains(")]}", text.substr(0, 1)));
      if (take_source_token(text, line.tokens)) {
        open_format_string(line.tokens);
      }
    }
  }
  return line;
}

}  // namespace

bool SourceLine::has(std::string_view code) const {
  return std::ranges::any_of(tokens, [&](const SourceToken& token) { return token.is(code); });
}

std::vector<SourceLine> lines_of_code(std::string_view source) {
  std::vector<SourceLine> code;
  while (!source.empty()) {
    SourceLine line = take_source_line(source);
    if (std::ranges::any_of(line.tokens, [](const SourceToken& token) { return token.kind != TokenKind::string; })) {
      code.push_back(std::move(line));
    }
  }
  return code;
}

}  // namespace cswbuild::pyspec
