#pragma once

#include "support/cache/memo.h"
#include "support/error.h"

namespace cswbuild::resolver {

/// Makes the folder if need be, and marks it with its format. Refuses one of another format, and one whose `simple/`
/// is another tool's.
void claim_mirror_folder(const fs::path& folder);

/// Makes `simple/` a PEP 503 index of just the files that lie in `folder`. Each page changes atomically, and only if
/// it must. Runs may overlap.
void write_mirror_index(const fs::path& folder, Memo& memo, unsigned jobs);

}  // namespace cswbuild::resolver
