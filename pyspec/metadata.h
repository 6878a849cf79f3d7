#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/stream.h"

namespace cswbuild::pyspec {

constexpr std::uint64_t metadata_size_limit = 16 * MiB;

/// An error if `size` bytes of headers are too many. Once parsed and judged, they take a hundred times their size.
void limit_headers(std::uint64_t size);

/// The headers of a METADATA or PKG-INFO file that cswbuild uses, as they are written there, each on one line.
struct Metadata {
  std::string name;
  std::string version;
  std::vector<std::string> requires_dist;
  std::string summary;
  std::string license_expression;
  std::string license;
  std::vector<std::string> classifiers;

  /// Throws where the name or the version is missing, or past `limit_headers`. Takes any bytes, UTF-8 or not.
  static Metadata parse(std::string_view text);
};

/// The `Tag` lines of a WHEEL file: "cp311-cp311-manylinux_2_17_x86_64".
std::vector<std::string> parse_wheel_tags(std::string_view text);

/// Its `Build` line, or empty.
std::string parse_wheel_build(std::string_view text);

}  // namespace cswbuild::pyspec
