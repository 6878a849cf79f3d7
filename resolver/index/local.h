#pragma once

#include "resolver/release.h"
#include "support/error.h"

namespace cswbuild::resolver {

// The places that are on this machine. Each answers for every release, or throws.

/// pip's `find-links`: a flat folder, or an HTML file.
Answers search_local_links(const fs::path& path, const Releases& releases);

/// A `file://` index: a folder for each project, with an `index.html`, or with just the files.
Answers search_local_index(const fs::path& root, const Releases& releases);

/// A flat folder, pip's cache of built wheels, or an index at the top, under `simple/` or under `web/simple/`.
/// Only files that are really on disk count.
Answers search_wheel_cache(const fs::path& root, const Releases& releases);

/// Whether this is pip's own cache, with its store of HTTP answers.
bool holds_pip_downloads(const fs::path& root);

}  // namespace cswbuild::resolver
