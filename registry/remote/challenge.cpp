#include "registry/remote/challenge.h"

#include <algorithm>

#include "support/text/text.h"

namespace cswbuild::registry {
namespace {

std::string_view take_until(std::string_view& text, std::string_view stops) {
  const auto taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return taken;
}

std::string take_parameter_value(std::string_view& text) {
  if (!text.starts_with('"')) {
    return std::string(take_until(text, ", \t"));
  }
  std::string value;
  std::size_t i = 1;
  for (; i < text.size() && text[i] != '"'; ++i) {
    if (text[i] == '\\' && i + 1 < text.size()) {
      ++i;
    }
    value += text[i];
  }
  text.remove_prefix(std::min(i + 1, text.size()));
  return value;
}

}  // namespace

std::string Challenge::parameter(const std::string& name) const {
  const auto found = parameters.find(name);
  return found == parameters.end() ? "" : found->second;
}

std::vector<Challenge> parse_challenges(std::string_view header) {
  std::vector<Challenge> challenges;
  while (!(header = trim(header, ", \t")).empty()) {
    auto name = to_lower(take_until(header, "=, \t"));
    header = trim(header);
    if (!header.starts_with('=')) {
      challenges.push_back({.scheme = std::move(name)});
      continue;
    }
    header = trim(header.substr(1));
    auto value = take_parameter_value(header);
    if (!challenges.empty()) {
      challenges.back().parameters.emplace(std::move(name), std::move(value));
    }
  }
  return challenges;
}

}  // namespace cswbuild::registry
