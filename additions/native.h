#pragma once

#include "additions/program_data.h"

namespace cswbuild::additions {

/// Ships programs and libraries under the prefix, at paths that mirror this machine's so that `$ORIGIN` holds. The
/// base gets links to them, but only under names that it lacks: where it has a library, its own is used.
/// Returns the programs.
std::vector<AddedProgram> add_native(const Request& request, Placer& placer, Memo& memo);

}  // namespace cswbuild::additions
