#pragma once

#include <vector>

#include "cli/config_report.h"
#include "cli/settings/settings.h"

namespace cswbuild::cli {

/// Tries what the settings name, and goes on after a failure. It publishes nothing, and trusts no cache.
std::vector<Trial> try_site(const Settings& settings);

}  // namespace cswbuild::cli
