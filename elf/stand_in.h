#pragma once

#include "elf/elf.h"
#include "elf/sections.h"

namespace cswbuild::elf {

/// A small library for x86-64 with the soname, the needs, the versions and the functions of `original`, and none of
/// its code. Each function writes `message` to standard error and returns 1, which is a failure to all of CUDA's
/// libraries. One that describes an error returns the message.
std::string make_stand_in(const ElfFacts& original, const std::vector<Symbol>& symbols, std::string_view message);

}  // namespace cswbuild::elf
