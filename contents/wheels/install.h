#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scanner/environment.h"

namespace cswbuild::contents {

struct WheelListing;

/// One file as pip would install it at the prefix.
struct PlacedFile {
  pyspec::RecordRow row;
  Entry content;                    ///< Without a path.
  std::optional<std::string> text;  ///< In place of both, for a launcher or a script with a new `#!` line.
};

/// A wheel as pip would install it in place of a distribution.
struct WheelInstall {
  std::string file_name;
  std::string info_path;
  std::map<std::string, PlacedFile> files;      ///< By their paths, which like `info_path` are relative to the venv.
  std::vector<const scanner::OwnedFile*> kept;  ///< What ships from the venv all the same.
};

/// By the distributions' names.
using WheelInstalls = std::map<std::string, WheelInstall>;

/// `is_shared` says of each of the environment's files whether several distributions list it.
WheelInstall install_wheel(std::string file_name, WheelListing listing, const scanner::Environment& environment,
                           const scanner::Distribution& installed, const std::vector<bool>& is_shared);

}  // namespace cswbuild::contents
