#pragma once

#include "base/base.h"
#include "pipeline/selection.h"

namespace cswbuild::pipeline {

/// Whether the base's Python would import this version of the package.
bool base_has(const base::BaseFacts& base, const scanner::OutsidePackage& package);

/// Makes exclusions of the outside packages that have these names.
void exclude_outside(const std::vector<std::string>& excluded, Selection& venv);

/// Finds the packages outside the venv, and takes in those that `--inherit` asks for, with what they require. The
/// findings join the environment's.
void inherit(const BuildRequest& request, const scanner::Interpreter& interpreter, const base::BaseFacts& base,
             Selection& venv, Workspace& workspace);

}  // namespace cswbuild::pipeline
