#pragma once

#include <map>
#include <string>
#include <string_view>

#include "pyspec/target.h"

namespace cswbuild::pyspec {

/// The files, by name, that go beside the `.pth` file of this name and text so that `python` runs its `import` lines.
/// From 3.15 on those are deprecated, and a `.start` file of the same name takes their place (PEP 829).
std::map<std::string, std::string> start_files(std::string_view name, std::string_view text, MinorVersion python);

}  // namespace cswbuild::pyspec
