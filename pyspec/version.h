#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cswbuild::pyspec {

/// A PEP 440 version, such as "2.7.1+cu128". Law: `parse(v.text()) == v`.
struct Version {
  struct PreRelease {
    char phase = 'a';  ///< 'a', 'b' or 'r'.
    std::uint64_t number = 0;
  };

  std::uint64_t epoch = 0;
  std::vector<std::uint64_t> release;
  std::optional<PreRelease> pre;
  std::optional<std::uint64_t> post;
  std::optional<std::uint64_t> dev;
  std::vector<std::string> local;

  static std::optional<Version> parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  std::weak_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }
};

/// "1.0" is "1.0.0", but is not "1.0+cpu". Text that is no version equals only itself.
bool same_version(std::string_view a, std::string_view b);

}  // namespace cswbuild::pyspec
