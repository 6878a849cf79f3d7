#pragma once

#include <optional>

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// A script in `bin`, cut after its shebang; nothing for any other file. The views last as long as `memo`.
std::optional<pyspec::Shebang> read_script(const Environment& environment, const TreeFile& file, Memo& memo);

/// The script with a plain `#!` line that names `interpreter`.
std::string with_interpreter(const pyspec::Shebang& script, std::string_view interpreter);

}  // namespace cswbuild::scanner
