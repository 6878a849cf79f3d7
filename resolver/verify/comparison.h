#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resolver/download.h"
#include "resolver/resolution.h"

namespace cswbuild::resolver {

/// How a distribution compares with one wheel. Paths are relative to the venv.
struct WheelComparison {
  std::string wheel;
  std::uint64_t wheel_size = 0;
  std::vector<std::string> other_bytes;  ///< Sorted.
  std::vector<std::string> other_rows;   ///< In just one of the two RECORDs.

  [[nodiscard]] std::size_t differences() const { return other_bytes.size() + other_rows.size(); }
};

struct PackageVerdict {
  std::optional<WheelComparison> comparison;
  std::optional<Error> obstacle;  ///< Why there is no comparison.
};

/// One for each distribution, in their order. A comparison is with the published wheel that it differs least from.
std::vector<PackageVerdict> compare_with_wheels(const scanner::Environment& environment,
                                                const pyspec::Target& installed_for, const Resolution& resolution,
                                                Downloader& downloader, Cache& cache, Memo& memo);

}  // namespace cswbuild::resolver
