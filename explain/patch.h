#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/workspace.h"

namespace cswbuild::explain {

/// Paths are from the prefix.
struct Patch {
  std::string text;                   ///< A unified diff with git's headers, which also tell of modes and empty files.
  std::vector<std::string> patched;   ///< The text files that differ.
  std::vector<std::string> others;    ///< What differs, and `patch` could not apply: binaries, links, and a file that
                                      ///< becomes a folder or the reverse.
  std::vector<std::string> withheld;  ///< The files that differ and must not be printed.
};

/// Between two sorted lists of entries under the prefix. Bytecode and folders do not count. The real `diff` finds the
/// lines.
Patch make_patch(const Entries& before, const Entries& after, const std::function<bool(const Entry&)>& is_secret,
                 Workspace& workspace);

}  // namespace cswbuild::explain
