#pragma once

#include <optional>

#include "support/finding.h"
#include "support/fs/file.h"

namespace cswbuild::pipeline {

/// A note if the snapshots and SIFs in this user's history take over 20 GB.
Findings check_stored_size(const std::optional<fs::path>& history_folder);

}  // namespace cswbuild::pipeline
