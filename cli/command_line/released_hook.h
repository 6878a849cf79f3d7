#pragma once

#include "cli/command_line/arguments.h"

namespace cswbuild::cli {

/// The hook of release 0.2 asks for the pre-step by calling `launch` with its request in a variable. This turns such a
/// call into one of `pre-step`, and returns any other unchanged.
Arguments translate_released_hook_call(Arguments arguments);

}  // namespace cswbuild::cli
