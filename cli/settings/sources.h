#pragma once

#include <string_view>

#include "cli/settings/options.h"
#include "support/finding.h"

namespace cswbuild::cli {

/// The flags, then the variables, the user's file and the site's; and Cerebras's files beside them.
Settings load_settings(Assignments flags);

/// A boolean as the variables and files have it, passing over any of them that cannot be read.
bool is_enabled_despite_errors(std::string_view name);

/// A warning for each variable that is nearly one of cswbuild's.
Findings find_misspelt_variables();

}  // namespace cswbuild::cli
