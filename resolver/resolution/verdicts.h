#pragma once

#include "pyspec/tags.h"
#include "resolver/resolution.h"

namespace cswbuild::resolver {

/// Fills in `yanked` and `wheel_fits` from the files that were found, and says what the user should know of them.
Findings judge_files(const Release& release, const pyspec::SupportedTags& tags, Provenance& found);

/// The error that `--require-published` makes of a release whose origin is `local` or `unchecked`.
Finding not_known_to_be_published(const Release& release, Origin origin);

}  // namespace cswbuild::resolver
