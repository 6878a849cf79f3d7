#pragma once

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// What pyvenv.cfg says: an `Environment` with no files yet. A path that is no supported venv is a usage error.
Environment read_pyvenv(const fs::path& venv, Memo& memo);

}  // namespace cswbuild::scanner
