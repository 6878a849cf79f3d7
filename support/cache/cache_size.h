#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/error.h"

namespace cswbuild::inline support {

/// The file that `Cache` puts in each of its sections. Nothing outside such a folder is ever counted or removed.
constexpr std::string_view cache_section_marker = ".cswbuild-section";

/// A folder at the top of a section whose name ends so is a tree. It counts as one file, and is removed as a whole.
constexpr std::string_view cached_tree_suffix = ".tree";

/// Notes how many bytes a tree takes, and that a run is about to rely on its files.
void mark_tree_used(const fs::path& tree, std::uint64_t size);

struct DiskUse {
  std::size_t files = 0;
  std::uint64_t bytes = 0;

  void add(std::uint64_t size) {
    ++files;
    bytes += size;
  }
};

struct CacheSection {
  std::string name;
  DiskUse use;
};

/// Sorted by name. A cache that is not there has none.
std::vector<CacheSection> measure_cache(const fs::path& root);

/// Removes files until the rest take no more than `limit` bytes, and says what went. Bulky files go first, from the
/// oldest: the small ones are what spares a build its work. Those go once they are three months old.
/// A tree that a run may still rely on goes last of all, unless it takes more than half of the limit.
/// With `only_in`, all sections count and that one alone loses files.
DiskUse shrink_cache(const fs::path& root, std::uint64_t limit, std::string_view only_in = {});

}  // namespace cswbuild::inline support
