#pragma once

#include <string>

namespace cswbuild::cli {

/// cswbuild(1), in roff with the `man` macros. It has no date, so it depends on the sources alone.
std::string man_page();

}  // namespace cswbuild::cli
