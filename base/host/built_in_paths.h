#pragma once

#include <string>
#include <vector>

#include "scanner/interpreter.h"

namespace cswbuild::base {

/// Where an interpreter looks for data when no variable says otherwise. The paths are compiled in, so it looks there
/// in an image too, wherever that has the interpreter. They need not exist, and are empty where it has no such module.
struct BuiltInPaths {
  std::string ca_file;                    ///< OpenSSL's bundle of trust roots.
  std::string ca_folder;                  ///< OpenSSL's folder of more, named by their hashes.
  std::vector<std::string> zone_folders;  ///< `TZPATH`.
};

/// Runs the interpreter, unless `memo` knows the answer.
BuiltInPaths probe_built_in_paths(const scanner::Interpreter& interpreter, Memo& memo);

}  // namespace cswbuild::base
