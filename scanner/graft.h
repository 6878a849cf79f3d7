#pragma once

#include <set>

#include "scanner/outside.h"

namespace cswbuild::scanner {

/// One outside folder, with only the distributions that are to ship, and the files that were added to them.
struct Cutting {
  Environment source;
  Place place = Place::parent;
  std::string name;  ///< It depends on neither the venv nor the folder's path, so that venvs can share its layers.
};

/// Those of the `chosen` that can ship. One that conda installed brings along the packages of libraries that it depends
/// on. What is wrong with them goes to `findings`.
std::vector<Cutting> take_cuttings(const OutsidePackages& outside, const std::set<std::string>& chosen,
                                   pyspec::MinorVersion python, Memo& memo, unsigned jobs, Findings& findings);

/// Those of `packages` in which somebody has edited or added a file.
std::set<std::string> find_changed_by_hand(const OutsidePackages& packages, pyspec::MinorVersion python, Memo& memo,
                                           unsigned jobs);

/// Makes its distributions the environment's own, which must have none of their names.
void graft(Environment& environment, Cutting cutting);

}  // namespace cswbuild::scanner
