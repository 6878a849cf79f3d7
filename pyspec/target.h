#pragma once

#include <compare>
#include <optional>
#include <string>

namespace cswbuild::pyspec {

/// The first two numbers of a Python or glibc version.
struct MinorVersion {
  int major = 0;
  int minor = 0;

  [[nodiscard]] std::string text() const { return std::to_string(major) + "." + std::to_string(minor); }
  auto operator<=>(const MinorVersion&) const = default;
};

/// A CPython on a Linux: all that decides which wheels fit and which markers hold.
struct Target {
  MinorVersion python;
  int python_patch = 0;
  bool free_threaded = false;
  std::string machine;                ///< As `uname -m` says it: "x86_64".
  std::optional<MinorVersion> glibc;  ///< Unset for another C library.

  bool operator==(const Target&) const = default;
};

}  // namespace cswbuild::pyspec
