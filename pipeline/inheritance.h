#pragma once

#include <set>

#include "base/base.h"
#include "contents/exclusions.h"
#include "scanner/graft.h"

namespace cswbuild::pipeline {

/// Whether the base's Python would import this version of the package.
bool base_has(const base::BaseFacts& base, const scanner::OutsidePackage& package);

/// Every package that the venv's Python can import.
struct VisiblePackages {
  const scanner::Environment& own;
  const scanner::OutsidePackages& outside;
  const contents::Exclusions& excluded;
};

/// The outside packages that `--inherit` asks for, and all that they require, less those that the base has unchanged.
/// A name that the venv's Python cannot import is a usage error.
std::set<std::string> choose_inherited(const std::set<std::string>& asked, const VisiblePackages& packages,
                                       const pyspec::Target& target, const base::BaseFacts& base,
                                       scanner::OutsideScans& scans, Memo& memo);

}  // namespace cswbuild::pipeline
