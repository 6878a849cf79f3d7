#include "export/venv/inherited.h"

#include "contents/entries.h"

namespace cswbuild::exports {
namespace {

constexpr std::string_view inherited_start = "opt/cswbuild/inherited/";

/// "opt/cswbuild/inherited/parent" of a path in that folder.
std::string_view top_of_inherited(std::string_view path) {
  return path.starts_with(inherited_start) ? path.substr(0, path.find('/', inherited_start.size())) : "";
}

/// The folder that holds the metadata which `path` is a part of. Empty for any other path.
std::string_view site_by_metadata(std::string_view path) {
  const std::size_t at = std::min(path.find(".dist-info/"), path.find(".egg-info"));
  return at != std::string_view::npos ? parent_of(path.substr(0, at)) : "";
}

}  // namespace

InheritedFolders::InheritedFolders(const ShippedFiles& shipped, const std::string& site)
    : site_(contents::under_prefix(site)), has_own_python_(shipped.has_own_python) {
  for (const Entry& entry : contents::entries_starting(shipped.entries, inherited_start)) {
    std::string& known = sites_[std::string(top_of_inherited(entry.path))];
    // A package may carry others, with their metadata, deeper down.
    if (const auto found = site_by_metadata(entry.path);
        !found.empty() && (known.empty() || found.size() < known.size())) {
      known = found;
    }
  }
}

std::vector<std::string> InheritedFolders::folders() const {
  std::vector<std::string> folders;
  folders.reserve(sites_.size());
  for (const auto& [folder, site] : sites_) {
    folders.emplace_back(contents::without_prefix(folder));
  }
  return folders;
}

std::string_view InheritedFolders::folder_of(std::string_view path) const {
  const std::string_view top = top_of_inherited(path);
  return sites_.contains(top) ? top : "";
}

bool InheritedFolders::is_left_behind(const Entry& entry) const {
  const std::string_view folder = folder_of(entry.path);
  if (folder.empty()) {
    return entry.kind == FileKind::symlink && !folder_of(contents::target_of(entry)).empty();
  }
  return entry.path == folder || (!has_own_python_ && relative_to(entry.path, join_path(folder, "conda-meta")));
}

std::string InheritedFolders::path_in_venv(const std::string& path) const {
  const std::string_view folder = folder_of(path);
  if (folder.empty()) {
    return path;
  }
  const std::string& site = sites_.find(folder)->second;
  if (const auto in_site = site.empty() ? std::nullopt : relative_to(path, site)) {
    return join_path(site_, *in_site);
  }
  return join_path(contents::image_prefix, relative_to(path, folder).value_or(""));
}

}  // namespace cswbuild::exports
