#include "pyspec/metadata.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "pyspec/lexing.h"
#include "support/error.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::pyspec {
namespace {

/// By their keys in lower case, each on one line.
using HeaderValues = std::map<std::string, std::vector<std::string>>;

/// The rest of a header's line, and the indented lines that follow it in `text`.
std::string take_header_value(std::string_view first_line, std::string_view& text) {
  std::string value(trim(first_line));
  while (!text.empty() && is_blank(text.front())) {
    value.append(" ").append(trim(take_line(text)));
  }
  return std::string(trim(value));
}

// The headers end at an empty line or, as Python's `email` has it, at the first line that is no header.
HeaderValues parse_headers(std::string_view bytes, std::initializer_list<std::string_view> wanted) {
  const std::string decoded = decode_text(bytes);
  std::string_view text = decoded;
  HeaderValues headers;
  std::uint64_t kept = 0;
  for (std::string_view line = take_line(text); !line.empty(); line = take_line(text)) {
    if (is_blank(line.front())) {
      continue;
    }
    const std::string key = to_lower(take_while(line, [](char c) { return c > ' ' && c <= '~' && c != ':'; }));
    if (!take(line, ":")) {
      break;
    }
    if (std::ranges::count(wanted, key) > 0) {
      const std::string& value = headers[key].emplace_back(take_header_value(line, text));
      // A licence is only ever copied, and may be long.
      kept += key.size() + (key == "license" ? 0 : value.size());
      limit_headers(kept);
    }
  }
  return headers;
}

std::string first_value(const std::vector<std::string>& values) { return values.empty() ? "" : values.front(); }

}  // namespace

void limit_headers(std::uint64_t size) {
  constexpr std::uint64_t limit = 2 * MiB;
  if (size > limit) {
    throw Error(Failure::usage,
                fmt::format("its requirements and other headers are larger than the limit of {} MiB", limit / MiB),
                "reinstall the package, or move to another release of it", Code::too_large);
  }
}

Metadata Metadata::parse(std::string_view text) {
  HeaderValues headers = parse_headers(
      text, {"name", "version", "requires-dist", "summary", "license-expression", "license", "classifier"});
  Metadata metadata{
      .name = first_value(headers["name"]),
      .version = first_value(headers["version"]),
      .requires_dist = std::move(headers["requires-dist"]),
      .summary = first_value(headers["summary"]),
      .license_expression = first_value(headers["license-expression"]),
      .license = first_value(headers["license"]),
      .classifiers = std::move(headers["classifier"]),
  };
  if (metadata.name.empty() || metadata.version.empty()) {
    throw Error::malformed(fmt::format("the `{}` header is missing", metadata.name.empty() ? "Name" : "Version"));
  }
  return metadata;
}

std::vector<std::string> parse_wheel_tags(std::string_view text) { return parse_headers(text, {"tag"})["tag"]; }

std::string parse_wheel_build(std::string_view text) { return first_value(parse_headers(text, {"build"})["build"]); }

}  // namespace cswbuild::pyspec
