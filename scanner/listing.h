#pragma once

#include <array>
#include <string_view>

#include "support/finding.h"
#include "support/walk.h"

namespace cswbuild::scanner {

/// What `cswbuild hook install` puts in a site folder. No listing has it.
constexpr std::string_view hook_file_name = "cswbuild_hook.pth";

/// That, and what goes with it from Python 3.15 on.
constexpr std::array<std::string_view, 3> hook_file_names{hook_file_name, "cswbuild_hook.start",
                                                          "_start_cswbuild_hook.py"};

/// What is under `root`, which has no link in it, with links treated as `Environment::files` says.
/// Cached bytecode is passed over: it is a third of the files, and a build with no change needs none of it.
/// What cannot be listed or shipped is added to `findings`.
Tree list_files(const fs::path& root, unsigned jobs, Findings& findings, const SkipPath& skip = {});

}  // namespace cswbuild::scanner
