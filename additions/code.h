#pragma once

#include "additions/placer.h"

namespace cswbuild::additions {

/// Ships folders by the rules for an editable's source, and puts them ahead of the packages, as `PYTHONPATH` would.
void add_code(const std::set<std::string>& folders, Placer& placer, Memo& memo, unsigned jobs);

}  // namespace cswbuild::additions
