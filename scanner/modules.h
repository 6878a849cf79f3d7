#pragma once

#include <set>
#include <string>

#include "scanner/editable.h"

namespace cswbuild::scanner {

// Modules and regular packages at the top, or in a namespace package there: "numpy", "cerebras/modelzoo".

std::set<std::string> modules_in(const std::string& folder);
std::set<std::string> modules_of(const EditableSource& source);

/// Those among its installed files.
std::set<std::string> modules_of(const Environment& environment, const Distribution& distribution);

/// Whether a root of an editable is a folder on Python's path, and not a module that a finder maps.
bool is_import_root(const std::string& root);

}  // namespace cswbuild::scanner
