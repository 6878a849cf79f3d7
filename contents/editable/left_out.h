#pragma once

#include "contents/editable/source_walk.h"

namespace cswbuild::contents {

/// The files and folders of a project that do not ship and that its code may read: data that git ignores in a package,
/// and whatever else a source names in a string, if any source finds files by `__file__`.
std::vector<std::string> find_left_out(const Placement& placement, const SourceListing& listing, Memo& memo);

/// The option that ships a path of the project where its code will look for it.
std::string option_to_ship(const Placement& placement, const std::string& path);

}  // namespace cswbuild::contents
