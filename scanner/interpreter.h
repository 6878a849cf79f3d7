#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pyspec/target.h"
#include "scanner/environment.h"

namespace cswbuild::scanner {

/// The Python behind a venv, in its own words.
struct Interpreter {
  fs::path executable;  ///< The real program, which a venv has outside it.
  fs::path prefix;
  fs::path stdlib;
  fs::path extension_folder;                  ///< The standard library's `lib-dynload`.
  std::vector<fs::path> system_site_folders;  ///< Those that exist.
  pyspec::Target target;                      ///< This machine.
  std::uint32_t magic = 0;                    ///< Of its `.pyc` files.
  std::string cache_tag;                      ///< "cpython-311".
  std::string own_path;                       ///< The environment's `own_python`.

  /// The program that runs an environment which is seen at `mount`.
  [[nodiscard]] std::string executable_at(std::string_view mount) const;
};

/// Runs the interpreter, isolated from the venv's own code, unless `memo` knows the answer.
Interpreter probe_interpreter(const Environment& environment, Memo& memo);

}  // namespace cswbuild::scanner
