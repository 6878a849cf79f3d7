#pragma once

#include <optional>

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// A script in a folder called `bin`, cut after its shebang; nothing for any other file. The views last as long as
/// `memo`.
std::optional<pyspec::Shebang> read_script(const Environment& environment, const TreeFile& file, Memo& memo);

/// The script with a plain `#!` line that names `interpreter`.
std::string with_interpreter(const pyspec::Shebang& script, std::string_view interpreter);

/// What the `#!` line of any file runs: a path, or the name that it gives to `env`.
std::optional<std::string> program_of_script(const Entry& entry, Memo& memo);

}  // namespace cswbuild::scanner
