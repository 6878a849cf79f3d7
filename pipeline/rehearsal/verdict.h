#pragma once

#include "pipeline/rehearsal/rehearsal.h"
#include "pipeline/rehearsal/workers_view.h"

namespace cswbuild::pipeline {

/// Turns a rehearsal's results into findings. If a step ran in the image too, that run decides what it needs. A failure
/// that only allowed errors explain is a warning.
Findings judge_rehearsal(const Rehearsal& rehearsal, const BuildRequest& request, const Drafted& drafted, Memo& memo);

}  // namespace cswbuild::pipeline
