#pragma once

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// What pyvenv.cfg says, or conda's records in its place: an `Environment` with no files yet. A path that is no
/// supported one is a usage error.
Environment read_pyvenv(const fs::path& venv, Memo& memo);

/// Where a venv may have its packages, relative to it, in the order in which Python searches.
std::vector<std::string> possible_site_folders(pyspec::MinorVersion python);

/// Those that are there, found without a scan: at least one, and first the one in `lib`, where installers write.
std::vector<fs::path> site_folders_on_disk(const Environment& environment);

}  // namespace cswbuild::scanner
