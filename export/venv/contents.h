#pragma once

#include "export/venv/shipped.h"

namespace cswbuild::exports {

/// The files of a venv, but for those that `python -m venv` makes. The entries' paths are under the prefix, which
/// stands for the venv's folder.
struct VenvContents {
  Entries entries;                  ///< Sorted.
  std::set<std::string> relocated;  ///< The paths of those whose bytes name the venv's folder.
  std::string site_folder;          ///< "lib/python3.11/site-packages".
};

/// Undoes what a build did: the files that only a worker needs go, inherited packages become the venv's own, and the
/// prefix becomes `root`. Console scripts and `RECORD` come out the same for every `root`, so that a patch from one
/// version of a package to another applies in any folder.
VenvContents contents_at(const std::string& root, ShippedFiles shipped, Workspace& workspace);

}  // namespace cswbuild::exports
