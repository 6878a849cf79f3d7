#pragma once

#include <span>
#include <string_view>

namespace cswbuild::base {

// What scripts, Python's standard library and libc assume of any Linux. The host base takes those that this machine
// has.

/// Names in `/usr/bin` or `/bin`.
std::span<const std::string_view> everyday_programs();

/// Absolute paths of files.
std::span<const std::string_view> everyday_files();

}  // namespace cswbuild::base
