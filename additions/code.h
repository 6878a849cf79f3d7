#pragma once

#include "additions/placer.h"
#include "contents/editable/sources.h"

namespace cswbuild::additions {

/// Where each of the folders goes in the image, by the folder.
contents::Placements place_code(const std::set<std::string>& folders);

/// Ships folders by the rules for an editable's source, and puts them ahead of the packages, as `PYTHONPATH` would.
void add_code(const std::set<std::string>& folders, Placer& placer, Memo& memo, unsigned jobs);

}  // namespace cswbuild::additions
