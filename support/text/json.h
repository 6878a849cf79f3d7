#pragma once

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

#include "support/error.h"

namespace cswbuild::inline support {

// JSON becomes a struct at the edge: no header includes this one, but that of the command line's report.

using Json = nlohmann::json;

constexpr int json_depth_limit = 64;

/// Refuses nesting deeper than the limit. Errors name `what`.
Json parse_json(std::string_view text, std::string_view what);

/// Keys are sorted, and bytes that are no UTF-8 are replaced, so the result is always valid.
std::string to_text(const Json& json, int indent = -1);

/// Parses `text` and gives it to `convert`, where a missing field or a wrong type becomes an error that names `what`.
template <class Convert>
auto read_json(std::string_view text, std::string_view what, const Convert& convert) {
  try {
    return convert(parse_json(text, what));
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    throw Error::malformed(fmt::format("{} has an unexpected shape:{}", what, cause.substr(cause.find(']') + 1)));
  }
}

}  // namespace cswbuild::inline support
