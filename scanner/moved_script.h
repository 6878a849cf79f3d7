#pragma once

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// Whether a script in `bin` differs from RECORD only in that its `#!` line has followed the venv to a new place.
bool is_mended_after_move(const Environment& environment, const OwnedFile& owned, const pyspec::Shebang& script,
                          Memo& memo, unsigned jobs);

}  // namespace cswbuild::scanner
