#pragma once

#include "contents/contents.h"

namespace cswbuild::exports {

// Entries keep the paths that they have in an image. A snapshot's root stands for the prefix.

/// Sorted by path.
Entries entries_in_prefix(const std::vector<contents::Bundle>& bundles);

/// Makes the scripts, `.pth` files, editable installs, links and conda's files that name the prefix name `root`
/// instead.
void relocate(Entries& entries, const scanner::Environment& environment, const std::string& root, Memo& memo);

}  // namespace cswbuild::exports
