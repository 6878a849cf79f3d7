#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "support/error.h"

namespace cswbuild::inline support {

/// Bytes that can be read at any place: a file, or a URL whose server takes range requests.
struct RandomAccess {
  std::string name;  ///< For messages: a path or a URL without its password.
  std::uint64_t size = 0;
  std::function<std::string(std::uint64_t offset, std::size_t count)> read;  ///< Never asked beyond `size`.

  static RandomAccess file(const fs::path& path);
};

}  // namespace cswbuild::inline support
