#pragma once

#include "pipeline/outputs.h"

namespace cswbuild::pipeline {

// If one of these fails, it gives its findings to the observer, and then throws an `Error`.

Outputs build(const BuildRequest& request, Observer& observer);

/// Runs a build's checks and writes nothing. Returns the number of errors that `--allow` turned into warnings.
std::size_t check_venv(const BuildRequest& request, Observer& observer);

/// The image that a build would make. It is packed, but kept nowhere, and no finding stops it.
/// Of a snapshot, it gives only the inventory.
imagebuild::PublishedImage dry_run_build(const BuildRequest& request, Observer& observer);

/// The files of a venv that no package owns.
struct UnownedFiles {
  std::vector<std::string> all;
  std::vector<std::string> added;  ///< Those that do not come with every venv.
};

struct VenvListing {
  UnownedFiles unowned;
  scanner::OutsidePackages outside;
};

/// For `cswbuild scan`. The venv's own packages and their edits are in the observer's report, as for any command.
VenvListing list_venv(const VenvRequest& request, const std::vector<std::string>& excluded, Observer& observer);

}  // namespace cswbuild::pipeline
