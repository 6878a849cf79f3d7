#pragma once

#include <string_view>

#include "support/finding.h"
#include "support/walk.h"

namespace cswbuild::scanner {

/// What `cswbuild hook install` puts in a site folder. No listing has it.
constexpr std::string_view hook_file_name = "cswbuild_hook.pth";

/// What is under `root`, which has no link in it, with links treated as `Environment::files` says.
/// What cannot be listed or shipped is added to `findings`.
Tree list_files(const fs::path& root, unsigned jobs, Findings& findings);

}  // namespace cswbuild::scanner
