#pragma once

#include <string>
#include <vector>

#include "base/image/root_filesystem.h"

namespace cswbuild::base {

/// A Python of an image: an ELF program that finds a standard library. Paths are absolute.
struct ImagePython {
  std::string executable;  ///< A real path.
  std::string prefix;
  std::string stdlib;
  pyspec::MinorVersion version;
  SiteStyle site = SiteStyle::upstream;
};

/// Those on `path_variable` first, then those in the usual folders, then any other.
std::vector<ImagePython> find_pythons(RootFilesystem& tree, std::string_view path_variable);

/// Sorted by name. Of two with one name it gives the one that `python` imports.
std::vector<BaseDistribution> find_distributions(RootFilesystem& tree, const ImagePython& python);

}  // namespace cswbuild::base
