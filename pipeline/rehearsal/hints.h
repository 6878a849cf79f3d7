#pragma once

#include "pipeline/rehearsal/lacks.h"

namespace cswbuild::pipeline {

/// All that it takes to mend a lack, in one go. `venv` is where a job's settings can be put.
std::string hint_for(const Lack& lack, const RehearsalRequest& wanted, const WorkersView& view, const fs::path& venv);

}  // namespace cswbuild::pipeline
