#include "support/text/json.h"

#include <algorithm>

namespace cswbuild::inline support {
namespace {

/// The library's parser copes with any depth, but copying and printing its values recurse.
bool nests_too_deeply(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && depth <= json_depth_limit; ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      i += c == '\\' ? 1 : 0;
    } else {
      depth += (c == '[' || c == '{' ? 1 : 0) - (c == ']' || c == '}' ? 1 : 0);
    }
  }
  return depth > json_depth_limit;
}

}  // namespace

Json parse_json(std::string_view text, std::string_view what) {
  if (nests_too_deeply(text)) {
    throw Error(Failure::usage, fmt::format("{} nests deeper than the limit of {} levels", what, json_depth_limit),
                "check that it is what you meant to name; if it is, have it written again", Code::malformed);
  }
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    // The library's own message quotes the text, which may be a password.
    const auto line = std::ranges::count(text.substr(0, error.byte), '\n') + 1;
    throw Error::malformed(fmt::format("{} is not valid JSON: line {} has a syntax error", what, line));
  } catch (const Json::out_of_range&) {
    throw Error::malformed(fmt::format("{} is not valid JSON: a number is too large", what));
  }
}

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace cswbuild::inline support
