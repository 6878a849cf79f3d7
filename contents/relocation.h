#pragma once

#include "scanner/environment.h"

namespace cswbuild::contents {

/// `text` with `prefix` for the environment's path, but not for another that only starts like it.
std::string respelt(std::string_view text, const scanner::Relocation& relocation, std::string_view prefix);

/// `file` with `prefix` wherever its installer wrote the environment's path. One that does not name that path comes
/// back as it is. A binary keeps its size, and gives nothing if it has no room for a longer path.
std::optional<Entry> with_prefix(Entry file, const scanner::Relocation& relocation, std::string_view prefix,
                                 Memo& memo);

/// The error for the files of a package that have no room.
Finding describe_unrelocatable(const std::string& package, const std::vector<std::string>& paths,
                               std::string_view prefix);

}  // namespace cswbuild::contents
