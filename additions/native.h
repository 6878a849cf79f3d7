#pragma once

#include "additions/placer.h"

namespace cswbuild::additions {

/// Ships programs and libraries under the prefix, at paths that mirror this machine's so that `$ORIGIN` holds. The
/// base gets links to them, but only under names that it lacks: where it has a library, its own is used.
void add_native(const Request& request, Placer& placer, Memo& memo);

}  // namespace cswbuild::additions
