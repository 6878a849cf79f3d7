#include "pyspec/metadata.h"

#include <fmt/core.h>

#include "pyspec/lexing.h"
#include "support/error.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::pyspec {
namespace {

struct Header {
  std::string key;  ///< In lower case.
  std::string value;
};

// The headers end at an empty line or, as Python's `email` has it, at the first line that is no header.
std::vector<Header> parse_headers(std::string_view bytes) {
  const std::string decoded = decode_text(bytes);
  std::string_view text = decoded;
  std::vector<Header> headers;
  for (std::string_view line = take_line(text); !line.empty(); line = take_line(text)) {
    if (is_blank(line.front())) {
      if (!headers.empty()) {
        headers.back().value.append("\n").append(trim(line));
      }
      continue;
    }
    const std::string_view key = take_while(line, [](char c) { return c > ' ' && c <= '~' && c != ':'; });
    if (!take(line, ":")) {
      break;
    }
    headers.push_back({to_lower(key), std::string(trim(line))});
  }
  return headers;
}

std::string unfolded(const Header& header) { return replace_all(trim(header.value), "\n", " "); }

std::vector<std::string> all_values(const std::vector<Header>& headers, std::string_view key) {
  std::vector<std::string> values;
  for (const Header& header : headers) {
    if (header.key == key) {
      values.push_back(unfolded(header));
    }
  }
  return values;
}

std::string first_value(const std::vector<Header>& headers, std::string_view key) {
  const auto header = std::ranges::find(headers, key, &Header::key);
  return header == headers.end() ? "" : unfolded(*header);
}

}  // namespace

Metadata Metadata::parse(std::string_view text) {
  const std::vector<Header> headers = parse_headers(text);
  Metadata metadata{
      .name = first_value(headers, "name"),
      .version = first_value(headers, "version"),
      .requires_dist = all_values(headers, "requires-dist"),
      .summary = first_value(headers, "summary"),
      .license_expression = first_value(headers, "license-expression"),
      .license = first_value(headers, "license"),
      .classifiers = all_values(headers, "classifier"),
  };
  if (metadata.name.empty() || metadata.version.empty()) {
    throw Error::malformed(fmt::format("the `{}` header is missing", metadata.name.empty() ? "Name" : "Version"));
  }
  return metadata;
}

std::vector<std::string> parse_wheel_tags(std::string_view text) { return all_values(parse_headers(text), "tag"); }

std::string parse_wheel_build(std::string_view text) { return first_value(parse_headers(text), "build"); }

}  // namespace cswbuild::pyspec
