#pragma once

#include <set>

#include "scanner/environment.h"

namespace cswbuild::contents {

// What a build must know of a venv that `restore` made.

/// The file in its root by which it is known.
constexpr std::string_view restored_marker_name = "cswbuild-restored";

/// That file, for a venv with these entries. It lists the user's own code among them.
Entry restored_marker(const Entries& entries);

/// The files of that list, by their paths on this machine. Nothing unless `folder` is such a venv.
std::optional<std::set<std::string>> restored_sources(const std::string& folder);

/// Whether a path from the prefix is of what `--include` or `--add-file` added, and `restore` gives back.
bool is_restored_addition(std::string_view path);

/// Whether a file of the environment is there only because it was restored. Its settings add the additions again, so
/// they do not ship as a part of the venv.
bool is_restored_scaffolding(const scanner::Environment& environment, std::string_view path);

}  // namespace cswbuild::contents
