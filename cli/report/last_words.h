#pragma once

#include "support/error.h"

namespace cswbuild::cli {

Error out_of_memory();

/// Memory may run out where nothing can catch that: in a destructor, or while an error is reported. From now on the
/// process then ends with status 1, and says `out_of_memory` in words that need no memory.
void prepare_last_words();

/// Whether standard output is still to get its JSON, which those words then include.
void owe_json(bool is_owed);

}  // namespace cswbuild::cli
