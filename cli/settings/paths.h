#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace cswbuild::cli {

// Paths that settings name. Each refusal is a usage error.

/// Refuses a `folder` inside the venv. `what` is its role, and `remedy` the option or variable that names another.
void keep_out_of_venv(const fs::path& folder, const fs::path& venv, std::string_view what, std::string_view remedy);

fs::path existing_file(const std::string& path);
fs::path existing_folder(const std::string& path);

/// Refuses a setting that still has its `{python}`.
void require_python_filled_in(const std::string& text);

}  // namespace cswbuild::cli
