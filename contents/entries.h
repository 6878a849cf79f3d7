#pragma once

#include <span>
#include <string_view>

#include "support/entry.h"

namespace cswbuild::contents {

/// Sorts by path. Of entries with one path, the first stays.
void sort_without_repeats(Entries& entries);

/// The entry with this path among `sorted`, or null.
const Entry* find_entry(const Entries& sorted, std::string_view path);

/// Those of `sorted` whose paths begin with `start`.
std::span<const Entry> entries_starting(const Entries& sorted, std::string_view start);

/// Whether `path` is one of `sorted`, or a folder above one.
bool has_path(const Entries& sorted, const std::string& path);

}  // namespace cswbuild::contents
