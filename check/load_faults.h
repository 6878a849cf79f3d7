#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/base.h"
#include "support/workspace.h"

namespace cswbuild::check {

/// Why a file that loads on this machine would not load in the image.
struct LoadFault {
  enum class Kind { c_library, executable_stack, missing_library, host_rpath, symbol_version };

  Kind kind = Kind::missing_library;
  const Entry* file = nullptr;
  std::string library;         ///< As the file asks for it.
  std::string host_path;       ///< Where this machine has a library that the image's loader does not find, if at all.
  std::string version_needed;  ///< "GLIBC_2.34".
  std::string version_given;   ///< The newest of that family in the image's library, if it has any.
};

/// For the name of each library that the venv has and the image is to lack, its package.
using LostLibraries = std::map<std::string, std::string, std::less<>>;

/// The file of the venv that an entry is, or that an entry from a wheel takes the place of. It may not exist.
std::string installed_path_of(const Entry& entry, const scanner::Environment& venv);

/// Whether one of the base's Python and the venv's is linked with musl, and the other with glibc.
bool has_other_c_library(const base::BaseFacts& base, const pyspec::Target& venv);

/// Tries each program and library of `bundles` on a base that has the venv's Python.
/// The faults point into `bundles`, and may repeat. No file that the memo knows is opened.
std::vector<LoadFault> find_load_faults(const std::vector<contents::Bundle>& bundles, const base::Base& base,
                                        const scanner::Environment& venv, const LostLibraries& lost,
                                        const scanner::Interpreter& interpreter, Workspace& workspace);

}  // namespace cswbuild::check
