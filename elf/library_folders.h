#pragma once

#include <functional>
#include <string>
#include <vector>

#include "elf/file_view.h"

namespace cswbuild::elf {

/// The texts of the files whose paths match a shell pattern, in the order of their names.
using ReadMatching = std::function<std::vector<std::string>(const std::string& pattern)>;

/// The folders that `/etc/ld.so.conf` and its includes name, which are what ldconfig puts in the loader's cache.
/// It follows at most 64 includes.
std::vector<std::string> configured_library_folders(const ReadMatching& read);

/// The folder that holds `program`'s ELF interpreter, which that searches without any configuration.
std::string default_library_folder(FileView& files, const ElfFacts& program);

/// Where `program`'s loader looks by itself: `configured`, then its built-in folders. All are real paths.
std::vector<std::string> system_library_folders(FileView& files, const ElfFacts& program,
                                                std::vector<std::string> configured);

}  // namespace cswbuild::elf
