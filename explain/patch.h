#pragma once

#include <string>
#include <vector>

#include "support/workspace.h"

namespace cswbuild::explain {

/// Paths are from the prefix.
struct Patch {
  std::string text;                  ///< A unified diff with git's headers, which also tell of modes and empty files.
  std::vector<std::string> patched;  ///< The text files that differ.
  std::vector<std::string> others;   ///< The binaries and links that differ, which no patch can hold.
};

/// Between two sorted lists of entries under the prefix. Bytecode and folders do not count. The real `diff` finds the
/// lines.
Patch make_patch(const Entries& before, const Entries& after, Workspace& workspace);

/// A path as a patch spells it: in C's quotes if it has anything that could be misread.
std::string name_in_patch(std::string_view path);

}  // namespace cswbuild::explain
