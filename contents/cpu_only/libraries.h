#pragma once

#include "contents/cpu_only.h"

namespace cswbuild::contents {

/// Gives CUDA's libraries stand-ins, and cuts the device code out of other makers' libraries.
void slim_libraries(const scanner::Environment& environment, Memo& memo, unsigned jobs, Slimming& slimming);

}  // namespace cswbuild::contents
