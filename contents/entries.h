#pragma once

#include <span>
#include <string_view>

#include "contents/contents.h"
#include "support/entry.h"

namespace cswbuild::contents {

/// Sorts by path. Of entries with one path, the first stays.
void sort_without_repeats(Entries& entries);

/// The entry with this path among `sorted`, or null.
const Entry* find_entry(const Entries& sorted, std::string_view path);

/// The entry with this path in any of the bundles, or null.
const Entry* find_bundled(const std::vector<Bundle>& bundles, std::string_view path);

/// Those of `sorted` whose paths begin with `start`.
std::span<const Entry> entries_starting(const Entries& sorted, std::string_view start);

/// Whether `path` is one of `sorted`, or a folder above one.
bool has_path(const Entries& sorted, const std::string& path);

/// Where a link leads in the image, spelt as the path of an entry. No further link is followed.
std::string target_of(const Entry& link);

}  // namespace cswbuild::contents
