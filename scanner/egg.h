#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// Whether `setup.py install` or easy_install left this child of a site folder: an `.egg-info`, or an `.egg` that
/// `easy-install.pth` puts on Python's path.
bool is_egg(const Environment& environment, const std::string& path, Memo& memo);

/// The distribution at `path`; nothing if it has no usable PKG-INFO. What is odd about it is added to `findings`.
std::optional<Distribution> read_egg(const Environment& environment, const std::string& path, Memo& memo,
                                     Findings& findings);

/// The lines of a `requires.txt` as `Requires-Dist` values: a section's `[extra:marker]` becomes their marker.
std::vector<std::string> parse_egg_requirements(std::string_view text);

}  // namespace cswbuild::scanner
