#pragma once

#include <vector>

#include "contents/contents.h"
#include "contents/screening.h"
#include "contents/wheels/install.h"

namespace cswbuild::contents {

/// Screens what no record vouches for among the bundles of a venv: editables' sources, files that no package owns or
/// that a record lists without a hash, and hand edits.
///
/// Only its hash tells an edit that kept a file's size. To learn that of a large file would mean reading it twice, so
/// `memo` is told to screen it once it is packed, and a credential in it then stops the build.
Screening screen_venv(const std::vector<Bundle>& bundles, const scanner::Environment& environment,
                      const WheelInstalls& wheels, const AllowedSecrets& allowed, Memo& memo, unsigned jobs);

}  // namespace cswbuild::contents
