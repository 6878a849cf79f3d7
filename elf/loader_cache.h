#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "elf/elf.h"

namespace cswbuild::elf {

/// Where glibc's loader, and `ldconfig -p` for `ctypes.util.find_library`, look names up.
constexpr std::string_view loader_cache_path = "etc/ld.so.cache";

struct CachedLibrary {
  std::string name;
  std::string path;
  std::uint32_t flags = 0;
  std::uint64_t hardware = 0;

  /// One that any CPU of the kind that `elf` is made for can load.
  static CachedLibrary of(std::string name, std::string path, const ElfFacts& elf);
  bool operator==(const CachedLibrary&) const = default;
};

/// Nothing for bytes that are no such cache. Of a library's builds in `glibc-hwcaps` folders, only the one for the
/// oldest CPU is given, and only if there is no plain build.
std::optional<std::vector<CachedLibrary>> parse_loader_cache(std::string_view bytes);

/// Of libraries with one name, the loader takes the first that fits.
std::string format_loader_cache(std::vector<CachedLibrary> libraries);

}  // namespace cswbuild::elf
