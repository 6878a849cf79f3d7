#pragma once

#include "contents/exclusions.h"
#include "pipeline/observer.h"
#include "pipeline/request.h"
#include "scanner/outside.h"
#include "support/workspace.h"

namespace cswbuild::pipeline {

/// A venv, less the distributions that are not to ship. The environment's findings include those of selecting.
struct Selection {
  scanner::Environment environment;
  contents::Exclusions exclusions;
  scanner::OutsidePackages outside;  ///< Those that stay there. Empty until the interpreter is known.
};

/// A warning for each name that is not among the venv's exclusions.
Findings find_unknown_exclusions(const std::vector<std::string>& excluded, const Selection& venv);

/// `excluded` are normalised names.
Selection scan_venv(const VenvRequest& request, const std::vector<std::string>& excluded, Workspace& workspace,
                    Observer& observer);

/// The same, but also without cswbuild itself and without the files that cannot be read.
Selection select_venv(const VenvRequest& request, const std::vector<std::string>& excluded, Workspace& workspace,
                      Observer& observer);

}  // namespace cswbuild::pipeline
