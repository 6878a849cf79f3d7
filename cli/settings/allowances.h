#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/finding.h"

namespace cswbuild::cli {

/// The errors in spite of which an image can be built. Those that stop the work itself are not here.
std::vector<std::string_view> allowable_codes();

/// `code`, if `--allow` takes it. Otherwise a usage error that names the nearest that it takes.
std::string allowable_code(const std::string& code);

/// Makes a warning of each error whose code is `allowed`, and returns how many there were.
std::size_t apply_allowances(const std::vector<std::string>& allowed, Findings& findings);

}  // namespace cswbuild::cli
