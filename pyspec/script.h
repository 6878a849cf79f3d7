#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cswbuild::pyspec {

/// A console or GUI script: "black = black.main:cli".
struct EntryPoint {
  std::string name;
  std::string module;
  std::string attribute;

  bool operator==(const EntryPoint&) const = default;
};

/// The scripts in an entry_points.txt. One whose name is no file name, or whose target is not made of ASCII
/// identifiers, is left out.
std::vector<EntryPoint> parse_entry_points(std::string_view text);

/// A launcher for an entry point, the same whichever installer was used. Throws for one that `parse_entry_points`
/// would leave out, and for an interpreter that a plain `#!` line cannot name.
std::string launcher_script(const EntryPoint& entry_point, std::string_view interpreter);

/// Whether a script has the body that `launcher_script` gives it.
bool is_launcher_body(std::string_view body);

/// A script, cut after the lines that name its interpreter. The views point into the script.
struct Shebang {
  std::string interpreter;     ///< Unquoted. For a relocatable script, relative to the script's folder.
  std::string_view arguments;  ///< Such as "-u", or empty.
  std::string_view body;
};

/// Reads a plain `#!` line, and the `#!/bin/sh` trampolines that pip, uv and `format_script` write for awkward paths.
std::optional<Shebang> parse_shebang(std::string_view script);

/// The reverse. It takes a trampoline for an interpreter that is relative, or that a plain `#!` line cannot name. The
/// interpreter must have no quote and no backslash in its path.
std::string format_script(const Shebang& script);

}  // namespace cswbuild::pyspec
