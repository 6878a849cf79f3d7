#pragma once

#include <set>
#include <string_view>

#include "cli/settings/options.h"
#include "support/finding.h"

namespace cswbuild::cli {

/// The flags, then the variables, the file of `--config`, the venv's, the user's and the site's; and Cerebras's files
/// beside them. Where no venv is named, `jobs_venv` goes before the active one.
Settings load_settings(Assignments flags, const std::optional<fs::path>& jobs_venv = {});

/// All that the flags, the variables and each settings file say, also where a stronger source outranks it. The files
/// are the user's, the site's, those that `settings` was read from, and `more_files`.
Assignments all_assignments(const Assignments& flags, const Settings& settings, std::set<fs::path> more_files);

/// The files that `settings` was read from and that other runs do not read: the venv's, and that of `--config`.
std::vector<fs::path> particular_files(const Settings& settings);

/// A boolean as the variables and files have it, passing over any of them that cannot be read.
bool is_enabled_despite_errors(std::string_view name);

/// A warning for each variable that is nearly one of cswbuild's.
Findings find_misspelt_variables();

}  // namespace cswbuild::cli
