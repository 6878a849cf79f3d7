#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "elf/elf.h"

namespace cswbuild::elf {

/// "GLIBC" of "GLIBC_2.34". A name that ends in no number, such as "GLIBC_PRIVATE", is its own family.
std::string_view version_family(std::string_view version);

/// Within a family: "GLIBC_2.9" is older than "GLIBC_2.34".
bool is_older_version(std::string_view left, std::string_view right);

/// The newest version of `family` that `library` defines; empty if there is none.
std::string newest_version(const ElfFacts& library, std::string_view family);

/// Those of `needed` for which the loader would refuse `library`. It accepts one that has no versions at all.
std::vector<std::string> lacking_versions(const std::vector<std::string>& needed, const ElfFacts& library);

}  // namespace cswbuild::elf
