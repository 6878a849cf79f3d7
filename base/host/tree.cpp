#include "base/host/tree.h"

#include "support/finding.h"
#include "support/fs/path.h"

namespace cswbuild::base {

namespace {

constexpr int most_nested_folder_links = 2;

bool leads_upwards(const std::string& link) {
  return relative_to(fs::canonical(parent_of(link)).native(), fs::canonical(link).native()).has_value();
}

Entries list_host_tree(const std::string& folder, const std::string& place, const SkipPath& skip, unsigned jobs,
                       int links_left) {
  const auto is_left_out = [&](std::string_view path) {
    return name_of(path) == "__pycache__" || (skip && skip(path));
  };
  Entries entries;
  for (const TreeFile& file : walk(folder, jobs, is_left_out).files) {
    std::string host_path = folder + "/" + file.path;
    const FileStat stat = file.stat.kind == FileKind::symlink ? stat_path(host_path).value_or(FileStat{}) : file.stat;
    if (stat.kind == FileKind::regular) {
      entries.push_back(Entry::file(place + "/" + file.path, std::move(host_path), stat));
    } else if (stat.kind == FileKind::directory && links_left > 0 && !leads_upwards(host_path)) {
      append(entries, list_host_tree(host_path, place + "/" + file.path, {}, jobs, links_left - 1));
    }
  }
  return entries;
}

}  // namespace

Entries host_tree(const std::string& folder, const std::string& place, const SkipPath& skip, unsigned jobs) {
  return is_folder(folder) ? list_host_tree(folder, place, skip, jobs, most_nested_folder_links) : Entries();
}

}  // namespace cswbuild::base
