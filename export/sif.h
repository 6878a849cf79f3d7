#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace cswbuild::exports {

/// A `sif:` output. Paths are absolute.
struct Sif {
  std::string path;                    ///< The image to run.
  std::optional<std::string> overlay;  ///< What to pass as `--overlay`, where `path` is a signed base.
  bool is_new = false;
  std::uint64_t size = 0;  ///< Of the file that was written.
};

}  // namespace cswbuild::exports
