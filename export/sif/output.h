#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "imagebuild/draft.h"

namespace cswbuild::exports {

/// Paths are absolute.
struct SifOptions {
  fs::path path;
  std::optional<fs::path> base;  ///< The SIF that the draft's base was read from, if it was.
  std::int64_t epoch = 0;
};

/// A `sif:` output. Paths are absolute.
struct Sif {
  std::string path;                    ///< The image to run.
  std::optional<std::string> overlay;  ///< What to pass as `--overlay`, where `path` is a signed base.
  bool is_new = false;
  std::uint64_t size = 0;  ///< Of the file that was written.
};

/// Refuses a path at which there is something that is not ours. Writes nothing.
void check_sif(const fs::path& path);

/// Makes the file appear by one rename, unless it holds this build already. On a SIF base the packages are an overlay
/// partition: in a copy of the base or, if that is signed or has no free descriptor, alone in the file.
Sif write_sif(const SifOptions& options, const imagebuild::Draft& draft, const scanner::Environment& environment,
              const scanner::Interpreter& interpreter, Workspace& workspace);

}  // namespace cswbuild::exports
