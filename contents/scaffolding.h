#pragma once

#include <string_view>

#include "contents/contents.h"

namespace cswbuild::contents {

/// This program's distribution, which may be in the venv that it packs. No worker runs it, so it never ships.
constexpr std::string_view own_distribution = "cswbuild";

/// Whether a file is the host's own scaffolding: made anew for the image, of no use there, or apt to hold a password.
bool is_host_scaffolding(const scanner::Environment& environment, std::string_view path);

/// Whether a distribution is one that tools put in every new venv, each in a version of its own.
bool is_seed_package(std::string_view name);

/// A `.pth` file in a folder of the image, with what `python` needs beside it to run its `import` lines.
Entries startup_entries(std::string_view folder, std::string_view name, std::string text, pyspec::MinorVersion python);

/// What makes the prefix a venv of the base's Python, and shows its packages to that Python.
Entries make_scaffolding(const scanner::Environment& environment, const BasePython& base);

}  // namespace cswbuild::contents
