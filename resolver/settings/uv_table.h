#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <vector>

#include "support/text/json.h"

// Private to the readers of uv's files.
namespace cswbuild::resolver {

/// Null where `table` is none, or lacks the key.
inline const Json& toml_member(const Json& table, const std::string& key) {
  static const Json absent;
  return table.contains(key) ? table.at(key) : absent;
}

template <class T>
std::optional<T> toml_setting(const Json& table, const std::string& key) {
  try {
    return table.contains(key) ? std::optional<T>(table.at(key).get<T>()) : std::nullopt;
  } catch (const Json::type_error&) {
    throw Error::malformed(fmt::format("`{}` has the wrong type", key));
  }
}

template <class T>
std::vector<T> toml_items(const Json& table, const std::string& key) {
  return toml_setting<std::vector<T>>(table, key).value_or(std::vector<T>());
}

}  // namespace cswbuild::resolver
