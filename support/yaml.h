#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/stream.h"

namespace cswbuild::inline support {

constexpr std::uint64_t yaml_size_limit = 4 * MiB;  ///< Of a file, and of its values once aliases are expanded.
constexpr std::size_t yaml_node_limit = 200'000;    ///< Once aliases are expanded.
constexpr std::size_t yaml_depth_limit = 64;

/// A YAML value, with aliases and merge keys expanded. Scalars stay text, whatever their tags say.
struct Yaml {
  enum class Kind { null, scalar, list, mapping };

  Kind kind = Kind::null;
  std::string text;         ///< A scalar's.
  std::vector<Yaml> items;  ///< A list's items, or a mapping's values, in order. A key may occur twice.
  std::string key;          ///< What this value stands under, in a mapping. Empty unless the key is a scalar.
  int line = 1;             ///< In a mapping, the key's.
  bool quoted = false;      ///< Whether a scalar stands in quotes or in a block, and so is no number.

  /// The value under `name`: of two the last, as for PyYAML. Null if this is no mapping, or has no such key.
  [[nodiscard]] const Yaml* find(std::string_view name) const;
};

/// Reads one document; a text without any is null. Each error is a usage error that names `file`, the line and the
/// cause.
Yaml parse_yaml(std::string_view bytes, const fs::path& file);

/// A file that is absent or cannot be read is a usage error.
Yaml read_yaml(const fs::path& file, std::uint64_t size_limit = yaml_size_limit);

/// "true", "yes", "on" and their opposites, in any case.
std::optional<bool> yaml_boolean(std::string_view text);

/// "`/a/b.yaml`: line 3".
std::string place_in(const fs::path& file, int line);

/// The usage error for something wrong on that line.
Error error_at(const fs::path& file, int line, const std::string& cause, std::string_view hint = {});

/// A scalar or a list of scalars, as a list without nulls and empty strings. Any other shape is an error.
std::vector<std::string> strings_of(const Yaml& value, const fs::path& file);

}  // namespace cswbuild::inline support
