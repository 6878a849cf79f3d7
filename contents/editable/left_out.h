#pragma once

#include "contents/editable/source_walk.h"

namespace cswbuild::contents {

/// Whether an entry is Python code that a worker may run, unlike the scripts that build, test or document a project.
bool is_workers_source(const Entry& entry, const Placement& placement);

/// The files and folders of a project that do not ship and that its code may read: data that git ignores in a package,
/// and whatever else a source names in a path, if the code climbs far enough from `__file__` to find it.
std::vector<std::string> find_left_out(const Placement& placement, const SourceListing& listing, Memo& memo,
                                       unsigned jobs);

/// The option that ships a path of the project where its code will look for it.
std::string option_to_ship(const Placement& placement, const std::string& path);

}  // namespace cswbuild::contents
