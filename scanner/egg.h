#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// What `setup.py install` and easy_install left in the site folders, as the paths that `read_egg` takes: each
/// `.egg-info`, folder or file, and each `.egg`, folder or zip, that `easy-install.pth` puts on Python's path.
std::vector<std::string> find_eggs(const Environment& environment, Memo& memo);

/// The distribution at `path`; nothing if it has no usable PKG-INFO. What is odd about it is added to `findings`.
std::optional<Distribution> read_egg(const Environment& environment, const std::string& path, Memo& memo,
                                     Findings& findings);

/// The lines of a `requires.txt` as `Requires-Dist` values: a section's `[extra:marker]` becomes their marker.
std::vector<std::string> parse_egg_requirements(std::string_view text);

}  // namespace cswbuild::scanner
