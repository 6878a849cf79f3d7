#pragma once

#include "cli/settings/options.h"
#include "history/uses.h"

namespace cswbuild::cli {

/// Notes in the history the settings files that a later prune, from another folder, would not know of.
void remember_settings_files(const Settings& settings);

/// Every `base` and `image` that any flag, variable or settings file gives, and those of the admin defaults.
std::vector<history::NamingSetting> settings_that_name_images(const Assignments& flags, const Settings& settings);

}  // namespace cswbuild::cli
