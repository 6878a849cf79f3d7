#pragma once

namespace cswbuild::cli {

/// Carries out a command line and returns the exit status.
int run(int argc, char** argv);

}  // namespace cswbuild::cli
