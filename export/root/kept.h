#pragma once

#include <optional>

#include "base/base.h"
#include "support/workspace.h"

namespace cswbuild::exports {

// What this machine has no file for is written in the cache once, and is then mounted from there like any other file.
// Both functions are safe beside other runs, and if killed.

/// The files of a base image, or of the SIF `sif_base`, sorted and without bytecode.
Entries kept_base_entries(const base::Base& base, const std::optional<fs::path>& sif_base, Workspace& workspace);

/// Gives a file to each large entry whose bytes are made on demand, such as a library without its device code.
void keep_large_files(Entries& entries, Workspace& workspace);

}  // namespace cswbuild::exports
