#pragma once

#include "elf/sections.h"
#include "support/entry.h"

namespace cswbuild::elf {

/// How many bytes `without_device_code` would save: none unless the library has CUDA device code that can be cut out.
std::uint64_t removable_device_code(const Tables& tables, std::uint64_t file_size);

/// The library, with the whole pages of that code gone from its file. The loader maps zeros in their place, so no
/// address changes. `library` is a file of this machine, with `removable` bytes of such code.
Entry without_device_code(const Entry& library, std::uint64_t removable);

}  // namespace cswbuild::elf
