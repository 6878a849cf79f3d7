#pragma once

#include "contents/cpu_only.h"

namespace cswbuild::contents {

/// Gives CUDA's libraries stand-ins, and cuts the device code out of other makers' libraries.
void slim_libraries(const scanner::Environment& environment, Memo& memo, unsigned jobs, Slimming& slimming);

/// Takes back each stand-in that lacks something which one of these programs and libraries takes from the original.
void keep_what_is_needed(const Entries& users, Memo& memo, Slimming& slimming);

}  // namespace cswbuild::contents
