#pragma once

#include <memory>

#include "base/base.h"
#include "contents/cpu_only.h"
#include "contents/exclusions.h"
#include "pipeline/observer.h"
#include "pipeline/request.h"
#include "scanner/graft.h"
#include "support/workspace.h"

namespace cswbuild::pipeline {

/// What the scan saw, or something that is derived from it. Nothing can change it, so threads may share it.
using SharedEnvironment = std::shared_ptr<const scanner::Environment>;

scanner::Environment scan_whole_venv(const VenvRequest& request, Workspace& workspace, Observer& observer);

/// The scan without cswbuild's own package, which may be in the venv and never ships.
SharedEnvironment scan_venv(const VenvRequest& request, Workspace& workspace, Observer& observer);

/// The packages that are to ship. If those are just the scanned ones, its environment is the scan's own, and not a
/// copy.
struct Selection {
  SharedEnvironment environment;
  contents::Exclusions exclusions;       ///< The packages that the user left out.
  scanner::OutsidePackages outside;      ///< Those that the venv can import from elsewhere, and that do not ship.
  contents::GpuCompilers gpu_compilers;  ///< The packages that `--cpu-only` drops, or would drop if it were given.
  Findings findings;                     ///< What is wrong with the packages, and what `--inherit` did.
};

/// The scanned packages, less those with the `excluded` names. Nothing is inherited.
Selection select_own_packages(const SharedEnvironment& scan, const std::vector<std::string>& excluded,
                              Workspace& workspace);

/// What a build needs to choose its packages.
struct PackageChoices {
  const std::vector<std::string>& excluded;
  const std::set<std::string>& inherited;  ///< Names, `needed` or `all`.
  bool drops_gpu_compilers = false;
};

/// All that a build chooses its packages from.
struct PackageSources {
  SharedEnvironment scan;
  const scanner::Interpreter& interpreter;
  const base::BaseFacts& base;
  scanner::OutsideScans outside_scans;
};

Selection select_packages(PackageSources& sources, const PackageChoices& choices, Workspace& workspace);

/// For `cswbuild scan`, which lists cswbuild itself and unreadable files too.
Selection select_for_listing(const SharedEnvironment& scan, const std::vector<std::string>& excluded,
                             const std::vector<fs::path>& system_site_folders, Memo& memo);

/// A warning for each of the `excluded` names that no package has.
Findings find_unknown_exclusions(const std::vector<std::string>& excluded, const Selection& selection);

}  // namespace cswbuild::pipeline
