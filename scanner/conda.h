#pragma once

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// Makes a distribution of each package in `conda-meta`, in the place of any that its own dist-info gave. What pip has
/// installed since is pip's, with the files that it overwrote.
void adopt_conda_records(Environment& environment, Memo& memo, unsigned jobs);

/// conda's install scripts write the environment's path in files that no record lists.
void relocate_unowned_text(Environment& environment, Memo& memo);

/// Puts it in its place by name. One that is not Python's steps aside for one that is, as `tzdata` becomes
/// `tzdata-conda`.
void insert_distribution(std::vector<Distribution>& sorted, Distribution distribution);

}  // namespace cswbuild::scanner
