#pragma once

#include "pipeline/rehearsal/workers_view.h"
#include "worker/rehearsal/observation.h"
#include "worker/rehearsal/replay.h"

namespace cswbuild::pipeline {

/// Whether `--add-needed` ships it: a library, a program, or a system's file that a library maps.
bool is_addable(const worker::Need& need);

/// Turns a rehearsal's results into findings. If a step ran in the image too, that run decides what it needs.
/// `packages` has the package of each import. A failure that only `allowed` errors explain is a warning.
Findings judge_rehearsal(const worker::Observation& observation, const worker::Replay& replay,
                         const std::map<std::string, std::string>& packages, const std::vector<Allowance>& allowed,
                         WorkersView& view);

}  // namespace cswbuild::pipeline
