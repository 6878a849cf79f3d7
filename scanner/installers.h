#pragma once

#include <string>
#include <vector>

#include "support/fs/file.h"

namespace cswbuild::scanner {

// What pip and uv show of themselves outside a venv's packages.

/// uv holds a lock on the venv while it changes it.
bool is_locked_by_uv(const fs::path& venv);

/// The members of each wheel that a process on this machine has open, or that a pip downloaded and has not cleared
/// away. They are in the order of the wheel's directory, which is the order in which pip writes them.
std::vector<std::vector<std::string>> wheels_in_pips_hands();

/// The unpacked wheel in uv's cache that `path`, a file in a site folder, was linked from.
std::optional<fs::path> source_in_uvs_cache(std::string_view path, const FileStat& stat);

}  // namespace cswbuild::scanner
