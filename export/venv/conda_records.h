#pragma once

#include "export/venv/contents.h"

namespace cswbuild::exports {

/// An image's copy of a conda record only names the package's files. conda, and a later build, also need their hashes
/// and which of them name the environment's path. `edited` is that of `ShippedFiles`. Returns false if no record lists
/// a file, as in an image of 0.2.
bool complete_conda_records(VenvContents& venv, const std::set<std::string>& edited, Workspace& workspace);

}  // namespace cswbuild::exports
