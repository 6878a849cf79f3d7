#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "pyspec/target.h"
#include "pyspec/version.h"

namespace cswbuild::pyspec {

constexpr std::size_t tag_set_limit = 1024;

/// "py2.py3-none-any" gives "py2-none-any" and "py3-none-any", in lower case.
/// Empty for text that is no tag set, or that stands for more tags than the limit.
std::vector<std::string> expand_tags(std::string_view tag_set);

/// What a wheel's file name says: "numpy-2.1.0-cp311-cp311-manylinux_2_17_x86_64.whl".
struct WheelName {
  std::string name;  ///< Normalised.
  Version version;
  std::string build;              ///< Such as "1a", or empty.
  std::vector<std::string> tags;  ///< Expanded.

  /// A file name that this takes is safe as one part of a path.
  static std::optional<WheelName> parse(std::string_view filename);

  /// Whether it has just these tags, in any order.
  [[nodiscard]] bool has_tags(const std::vector<std::string>& others) const;
};

/// The tags that a target can run, best first. Make it once and ask it about many wheels.
/// `linux_<machine>` promises nothing about glibc, so it comes after every manylinux tag. No musllinux tag fits.
class SupportedTags {
 public:
  explicit SupportedTags(const Target& target);

  /// The place of the best of these expanded tags: lower is better. Nothing where none fits.
  [[nodiscard]] std::optional<std::size_t> rank(const std::vector<std::string>& tags) const;

 private:
  std::unordered_map<std::string, std::size_t> ranks_;
};

}  // namespace cswbuild::pyspec
