#pragma once

#include "base/host/built_in_paths.h"
#include "support/entry.h"

namespace cswbuild::base {

/// What the host base has beside programs and libraries: a minimal `/etc` and `/tmp`, the `C.UTF-8` locale, and the
/// time zones and trust roots that the interpreter finds here, with links from where it will look for them.
Entries system_files(const BuiltInPaths& built_in, unsigned jobs);

}  // namespace cswbuild::base
