#include "contents/entries.h"

#include <algorithm>
#include <numeric>

#include "support/fs/path.h"

namespace cswbuild::contents {

void sort_without_repeats(Entries& entries) {
  // Entries are large and nearly in order, so their addresses are sorted and each is moved once.
  std::vector<Entry*> order(entries.size());
  std::iota(order.begin(), order.end(), entries.data());
  std::ranges::stable_sort(order, {}, &Entry::path);
  Entries sorted;
  sorted.reserve(entries.size());
  for (Entry* entry : order) {
    if (sorted.empty() || sorted.back().path != entry->path) {
      sorted.push_back(std::move(*entry));
    }
  }
  entries = std::move(sorted);
}

const Entry* find_entry(const Entries& sorted, std::string_view path) {
  const auto found = std::ranges::lower_bound(sorted, path, std::less<>(), &Entry::path);
  return found != sorted.end() && found->path == path ? &*found : nullptr;
}

const Entry* find_bundled(const std::vector<Bundle>& bundles, std::string_view path) {
  for (const Bundle& bundle : bundles) {
    if (const Entry* entry = find_entry(bundle.entries, path)) {
      return entry;
    }
  }
  return nullptr;
}

std::span<const Entry> entries_starting(const Entries& sorted, std::string_view start) {
  const auto first = std::ranges::lower_bound(sorted, start, std::less<>(), &Entry::path);
  return {first,
          std::partition_point(first, sorted.end(), [&](const Entry& entry) { return entry.path.starts_with(start); })};
}

bool has_path(const Entries& sorted, const std::string& path) {
  return find_entry(sorted, path) != nullptr || !entries_starting(sorted, path + "/").empty();
}

std::string target_of(const Entry& link) {
  return join_path("/" + std::string(parent_of(link.path)), link.link_target()).substr(1);
}

}  // namespace cswbuild::contents
