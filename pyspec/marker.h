#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "pyspec/target.h"

namespace cswbuild::pyspec {

constexpr std::size_t marker_nesting_limit = 64;

/// A PEP 508 condition: `python_version < "3.11" and extra == "test"`.
class Marker {
 public:
  static std::optional<Marker> parse(std::string_view text);

  /// Whether it is the nesting limit that keeps `parse` from taking the text.
  static bool nests_too_deeply(std::string_view text);

  /// `extra` is the one extra that was asked for, or empty. A target has no kernel, so `platform_release` and
  /// `platform_version` are empty. A comparison that has no meaning, such as `os_name ~= "posix"`, is false.
  [[nodiscard]] bool holds(const Target& target, std::string_view extra = {}) const;

  /// The only extras for which it may hold where it does not hold without one. Nothing if any extra may be such, as
  /// with `extra != ""` or `extra in "a b"`.
  [[nodiscard]] std::optional<std::set<std::string>> named_extras() const;

  /// As it was written.
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  explicit Marker(std::string_view text) : text_(text) {}

  std::string text_;
};

}  // namespace cswbuild::pyspec
