#pragma once

#include <vector>

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// Fills in `files` and `missing` from the rows of a distribution's RECORD.
Findings claim_files(const Environment& environment, std::vector<pyspec::RecordRow> rows, Distribution& distribution);

/// Warns of files that two distributions both list, with different hashes.
Findings find_conflicts(const Environment& environment);

/// Warns of its `missing` files, and of the rows that are `outside` what can ship.
Findings describe_gaps(const Distribution& distribution, const std::vector<std::string>& outside);

}  // namespace cswbuild::scanner
