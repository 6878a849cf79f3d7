#pragma once

#include "additions/placer.h"

namespace cswbuild::additions {

/// Each source is a bundle of its own.
void add_files(const Request& request, Placer& placer);

}  // namespace cswbuild::additions
