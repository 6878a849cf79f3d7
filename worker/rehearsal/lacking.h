#pragma once

#include "worker/rehearsal/observation.h"

namespace cswbuild::worker {

/// Whether `use` is one of `all`, or lies in a folder that is.
bool is_among(const Use& use, const Uses& all);

/// What a run got from this machine's disks that a worker would lack, and that is not `known`. Files of one folder
/// become that folder, as long as a worker lacks all of it and it holds none of `broad`.
Uses newly_lacking(const Uses& uses, const Uses& known, const std::vector<std::string>& broad,
                   const IsLacking& is_lacking);

}  // namespace cswbuild::worker
