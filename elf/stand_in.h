#pragma once

#include "elf/elf.h"
#include "elf/sections.h"

namespace cswbuild::elf {

/// Whether it belongs to C++'s runtime, which some libraries have linked in and give out again.
bool is_of_cxx_runtime(const Symbol& symbol);

/// Whether a stand-in defines it. The process may bind its own calls of a weak function, or of the runtime, to any
/// library's copy, and those must work.
bool is_in_stand_in(const Symbol& symbol);

/// A small library for x86-64 with the soname, the needs, the versions and the functions of `original`, and none of
/// its code. Each function writes `message` to standard error and returns 1, which is a failure to all of CUDA's
/// libraries. One that describes an error returns the message.
std::string make_stand_in(const ElfFacts& original, const std::vector<Symbol>& symbols, std::string_view message);

}  // namespace cswbuild::elf
