#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "imagebuild/draft.h"

namespace cswbuild::exports {

/// Paths are absolute.
struct SifOptions {
  /// Gives the file's path. Its argument is a name that stands for the file's content: "csw-0123456789abcdef.sif".
  std::function<fs::path(const std::string& content_name)> choose_path;
  std::optional<fs::path> base;  ///< The SIF that the draft's base was read from, if it was.
  std::int64_t epoch = 0;
  bool flatten = false;  ///< Whether that base is repacked with the packages, in place of getting an overlay.
};

/// A `sif:` output. Paths are absolute.
struct Sif {
  std::string path;                    ///< The image to run.
  std::optional<std::string> overlay;  ///< What to pass as `--overlay`, where `path` is a signed base.
  bool needs_overlay = false;          ///< Whether a runtime that mounts no overlay would miss the packages.
  bool is_new = false;
  std::uint64_t size = 0;  ///< Of the file that was written.

  [[nodiscard]] fs::path written_file() const { return overlay.value_or(path); }
};

/// A link to Python that is in our overlays and nowhere else: it runs only where one is mounted.
constexpr std::string_view overlay_mark = "/.singularity.d/cswbuild-overlay";

/// If the SIF has an overlay of ours, a link to Python that the overlay brings.
std::optional<std::string> overlay_mark_of(const fs::path& path);

/// The name that stands for the content of a SIF or an overlay. Nothing unless the file is as cswbuild wrote it.
std::optional<std::string> content_name_of(const fs::path& path);

/// Refuses a path at which there is something that is not ours. Writes nothing.
void check_sif(const fs::path& path);

/// Makes the file appear by one rename, unless it holds this build already. On a SIF base that is not flattened the
/// packages are an overlay: in a copy of the base or, if that takes no partition, alone in the file.
Sif write_sif(const SifOptions& options, const imagebuild::Draft& draft, const scanner::Environment& environment,
              const scanner::Interpreter& interpreter, Workspace& workspace);

}  // namespace cswbuild::exports
