#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/workspace.h"

namespace cswbuild::exports {

/// What decides an output's files, other than the entries.
struct Stamp {
  std::int64_t epoch = 0;
  unsigned umask = 0;
  std::string bytecode;  ///< Stands for the compiler.
};

/// For each entry, what stands for its bytes, mode and date on any machine.
std::vector<std::string> content_keys(const Entries& entries, const Stamp& stamp, Workspace& workspace);

/// The key of a file that is wholly decided by `facts`.
std::string key_of(std::string_view facts);

}  // namespace cswbuild::exports
