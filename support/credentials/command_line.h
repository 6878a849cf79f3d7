#pragma once

#include "support/process.h"

namespace cswbuild::inline support {

/// The same words, with `****` in the place of each credential. Besides what `find_credentials` sees in the line, that
/// is the value of an option or a `NAME=VALUE` whose name says so, and that of any of this process's secret variables.
Command command_without_credentials(const Command& command);

}  // namespace cswbuild::inline support
