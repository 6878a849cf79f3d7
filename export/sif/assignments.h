#pragma once

#include <string>
#include <string_view>

namespace cswbuild::exports {

/// Follows the plain assignments to one list of folders, as in `export A="/a:$A"` and `A="${A:-"/a"}"`.
std::string assigned_folders(std::string_view scripts, const std::string& name);

}  // namespace cswbuild::exports
