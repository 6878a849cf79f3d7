#pragma once

#include <set>

#include "scanner/outside.h"

namespace cswbuild::scanner {

/// Scans each folder of outside packages once, when it is first asked for.
class OutsideScans {
 public:
  OutsideScans(pyspec::MinorVersion python, Memo& memo, unsigned jobs) : python_(python), memo_(memo), jobs_(jobs) {}

  const Environment& of(const std::string& folder);

 private:
  pyspec::MinorVersion python_;
  Memo& memo_;
  unsigned jobs_;
  std::map<std::string, const Environment> scans_;
};

/// One outside folder, with only the distributions that are to ship, and the files that were added to them.
struct OutsidePart {
  Environment source;
  ImportedFrom place = ImportedFrom::parent;
  std::string name;   ///< It depends on neither the venv nor the folder's path, so that venvs can share its layers.
  Findings findings;  ///< What is wrong with the distributions that were asked for.
};

/// Those of the `chosen` that can ship. One that conda installed brings along the packages of libraries that it depends
/// on.
std::vector<OutsidePart> select_outside(const OutsidePackages& outside, const std::set<std::string>& chosen,
                                        OutsideScans& scans);

/// Those of `packages` in which somebody has edited or added a file.
std::set<std::string> find_changed_by_hand(const OutsidePackages& packages, OutsideScans& scans, Memo& memo);

/// With the part's distributions as its own. The environment must have none of their names.
Environment with_graft(Environment environment, OutsidePart part);

}  // namespace cswbuild::scanner
