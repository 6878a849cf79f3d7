#pragma once

#include "pipeline/selection.h"

namespace cswbuild::pipeline {

/// Whether the base's Python would import this version of the package.
bool base_has(const base::BaseFacts& base, const scanner::OutsidePackage& package);

/// The outside packages that `--inherit` asks for, and all that they require, less those that the base has unchanged.
/// A name that the venv's Python cannot import is a usage error.
std::set<std::string> choose_inherited(const std::set<std::string>& asked, const scanner::Environment& environment,
                                       const Selection& selection, PackageSources& sources, Memo& memo);

}  // namespace cswbuild::pipeline
