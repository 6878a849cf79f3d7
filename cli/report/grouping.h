#pragma once

#include "pipeline/request.h"
#include "support/finding.h"

namespace cswbuild::cli {

/// How the lists in messages are printed.
enum class Lists { shortened, whole };

/// No error is ever muted.
Findings unmuted(Findings findings, const std::vector<pipeline::Allowance>& mutes);

/// Makes one finding of the warnings or notes that have a code and a package in common, with the further messages as
/// its details. Those of one code follow each other. Errors stay as and where they are.
Findings grouped(Findings findings, Lists lists);

}  // namespace cswbuild::cli
