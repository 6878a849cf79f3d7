#pragma once

#include "pipeline/rehearsal/lacks.h"

namespace cswbuild::pipeline {

// The parts of a finding about a lack: "the loader `data:make`" "runs `ffmpeg`", "which the workers would lack".

std::string step_in_words(const std::string& step);

/// If it needs a host, the rest of a lack is only what would take that host's place, and is left to the hint.
std::string lack_in_words(const Lack& lack, const WorkersView& view);

std::string_view consequence_of(const Lack& lack);

Code code_of(const Lack& lack);

/// Whether the loader works without it, and only gives other values.
bool changes_only_values(const Lack& lack);

}  // namespace cswbuild::pipeline
