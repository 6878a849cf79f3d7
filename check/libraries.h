#pragma once

#include <set>
#include <vector>

#include "base/base.h"
#include "contents/exclusions.h"
#include "support/workspace.h"

namespace cswbuild::check {

/// What a rehearsal ran of the venv.
struct Exercised {
  std::set<std::string> packages;
  std::set<std::string> binaries;  ///< By this machine's real paths.
};

struct LibraryVerdict {
  Findings findings;
  std::set<std::string> wanted;  ///< This machine's libraries that would mend errors.

  /// The paths of the lacking libraries that this machine has, by whose packages load them.
  std::set<std::string> loaded_by_own, loaded_by_inherited;
};

/// What of the native code in `bundles` loads on this machine and would not on `base`: one finding for each package
/// and cause. It has none for a base that fails `check_base_python`. A file that an exercised package did not
/// load gives no error, and nor does a report of the workers that is in doubt.
LibraryVerdict check_libraries(const std::vector<contents::Bundle>& bundles, const base::Base& base,
                               const scanner::Environment& environment, const contents::Exclusions& exclusions,
                               const scanner::Interpreter& interpreter, const Exercised& exercised,
                               Workspace& workspace);

/// Whether this is an error of a kind that the workers' report can cause.
bool may_rest_on_report(const Finding& finding);

}  // namespace cswbuild::check
