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

/// Where Python finds its packages in the prefix.
struct PrefixLayout {
  pyspec::MinorVersion python;
  std::string own_python;                 ///< "bin/python3.11", if the prefix has its own interpreter.
  std::string own_site_folder;            ///< "lib/python3.11/site-packages".
  std::vector<std::string> site_folders;  ///< That one and the inherited ones, in the order of the search.
  bool has_pth_without_start_file = false;

  static PrefixLayout of(const scanner::Environment& environment);
};

/// The only entries that depend on the base's Python. They make the prefix a venv of it, and show it the packages.
Entries python_scaffolding(const PrefixLayout& layout, const BasePython& base);

/// The Python source of the hooks among those entries, which order `sys.path` and find a home folder.
std::string hook_functions();

/// That, and the folders and links that come with a venv.
Entries make_scaffolding(const scanner::Environment& environment, const BasePython& base);

}  // namespace cswbuild::contents
