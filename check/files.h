#pragma once

#include "contents/contents.h"

namespace cswbuild::check {

struct UnreadableFiles {
  std::vector<bool> marked;  ///< For each of the environment's files. Empty if all can be read.
  Findings findings;         ///< An error for each package that has one.
};

/// The files that would ship and that this user may not read. It asks the disk only about a file that not everybody may
/// read and that `memo` has never seen read.
UnreadableFiles check_readable(const scanner::Environment& environment, Memo& memo, unsigned jobs);

/// An error for each distribution that has lost a module or a shared library, other than those of its tests.
Findings check_missing_modules(const scanner::Environment& environment);

/// The scan's findings and those errors. An error takes the place of a warning about the very same files.
Findings check_installation(const scanner::Environment& environment);

/// Finds the links that lead to nothing in the image. It is an error where they lead to something on the user node.
Findings check_links(const scanner::Environment& environment, const std::vector<contents::Bundle>& bundles);

}  // namespace cswbuild::check
