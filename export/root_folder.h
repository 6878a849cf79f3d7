#pragma once

#include <map>

#include "imagebuild/draft.h"

namespace cswbuild::exports {

struct RootFolderOptions {
  fs::path path;  ///< An empty folder.
  std::optional<fs::path> sif_base;
  Entries extra;
};

/// Unpacks an image for a runtime to run in place, which is quicker than to pack and pull it. Large files of this
/// machine are left empty, to be mounted: the result gives the source of each, by its absolute path in the image.
std::map<std::string, std::string> write_root_folder(const RootFolderOptions& options, const imagebuild::Draft& draft,
                                                     const scanner::Environment& environment,
                                                     const scanner::Interpreter& interpreter, Workspace& workspace);

}  // namespace cswbuild::exports
