#pragma once

#include <string>
#include <string_view>

namespace cswbuild::pyspec {

/// Lower case, with each run of `-`, `_` and `.` as one `-`: "Zope.Interface" gives "zope-interface".
std::string normalise_name(std::string_view name);

/// Whether a project may have this name. A valid name is safe in a path and in a URL.
bool is_valid_name(std::string_view name);

}  // namespace cswbuild::pyspec
