#pragma once

#include <map>
#include <set>
#include <string>

#include "contents/editable/source_walk.h"

namespace cswbuild::contents {

/// How many folders an absolute path is below the root: 2 for `/a/b`.
int depth_of(std::string_view path);

/// Those of `names` that the sources among `entries` have in a path, each with the depth of the highest folder in which
/// they may look for it. Code gets to its project's folders by climbing from `__file__`, so without that there are
/// none.
std::map<std::string, int> find_mentions(const Placement& placement, const Entries& entries,
                                         const std::set<std::string>& names, Memo& memo, unsigned jobs);

}  // namespace cswbuild::contents
