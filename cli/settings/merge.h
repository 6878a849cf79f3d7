#pragma once

#include "cli/settings/options.h"

namespace cswbuild::cli {

/// `sources` are strongest first, from the flags on, and the defaults follow them. The strongest that sets an option
/// sets all of it: lists are not merged. A value that does not suit its option is a usage error.
/// `{python}` stands for the version of `venv`.
Settings merge_settings(const std::vector<Assignments>& sources, const std::optional<fs::path>& venv = {});

}  // namespace cswbuild::cli
