#pragma once

#include "contents/contents.h"

namespace cswbuild::check {

/// Takes out the files that would ship and that this user may not read, with an error for each package.
/// It asks the disk only about a file that not everybody may read and that `memo` has never seen read.
Findings set_aside_unreadable_files(scanner::Environment& environment, Memo& memo, unsigned jobs);

/// An error for each distribution that has lost a module or a shared library, other than those of its tests.
/// Where nothing else is missing, it takes the place of the environment's warning.
Findings check_missing_modules(scanner::Environment& environment);

/// Finds the links that lead to nothing in the image. It is an error where they lead to something on the user node.
Findings check_links(const scanner::Environment& environment, const std::vector<contents::Bundle>& bundles);

}  // namespace cswbuild::check
