#pragma once

#include "export/dir/record.h"

namespace cswbuild::exports {

/// What a snapshot has in the place of an image's `python_scaffolding` and its variables: a `sitecustomize.py` that
/// sets up the workers' own Python, and a `bin/python` for scripts. If no Python has started that, it tries
/// `usual_python` first.
Entries snapshot_startup(const SnapshotRecord& record, const std::vector<contents::Addition>& additions,
                         const std::string& usual_python);

}  // namespace cswbuild::exports
