#pragma once

#include <string>
#include <vector>

#include "cli/report/console.h"

namespace cswbuild::cli {

/// Carries out a command line, given without the program's name, and returns the exit status. It throws only where no
/// memory is left to report an error. `launch` does not return, once its command has started.
int run(const std::vector<std::string>& words, const Streams& streams);

}  // namespace cswbuild::cli
