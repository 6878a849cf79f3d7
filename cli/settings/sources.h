#pragma once

#include <string_view>

#include "cli/settings/options.h"
#include "support/finding.h"

namespace cswbuild::cli {

/// The flags, then the variables, the file of `--config`, the venv's, the user's and the site's; and Cerebras's files
/// beside them. Where no venv is named, `jobs_venv` goes before the active one.
Settings load_settings(Assignments flags, const std::optional<fs::path>& jobs_venv = {});

/// A boolean as the variables and files have it, passing over any of them that cannot be read.
bool is_enabled_despite_errors(std::string_view name);

/// A warning for each variable that is nearly one of cswbuild's.
Findings find_misspelt_variables();

}  // namespace cswbuild::cli
