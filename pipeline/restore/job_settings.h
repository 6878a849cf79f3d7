#pragma once

#include "imagebuild/inventory.h"

namespace cswbuild::pipeline {

/// The `cswbuild.yaml` of a restored venv, by which its jobs ship what the old one did.
struct JobSettings {
  std::string text;
  std::vector<imagebuild::InventoryAddition> from_this_machine;  ///< Programs and libraries that it adds again.
  std::vector<imagebuild::InventoryAddition> left_out;           ///< The additions that it cannot add again.
};

/// `sorted` is what the venv at `root` holds. `has_new_pip` is set if the old one had no pip.
JobSettings settings_for_jobs(const std::optional<imagebuild::Inventory>& inventory, const Entries& sorted,
                              const fs::path& root, bool has_new_pip);

/// conda's file of the variables that it sets on activation. It gets those that name a path in the environment, since
/// its programs need them here as they did on the workers.
std::string conda_state(const std::optional<imagebuild::Inventory>& inventory, const fs::path& root);

}  // namespace cswbuild::pipeline
