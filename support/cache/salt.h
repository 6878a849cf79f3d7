#pragma once

#include "support/fs/fingerprint.h"

namespace cswbuild::inline support {

/// Stands for this build of the program and for the libraries that write its tars and compress them. It is in the key
/// of every cached result, so that no result outlives the code that made it and no key needs a version of its own.
const Fingerprint& program_salt();

}  // namespace cswbuild::inline support
