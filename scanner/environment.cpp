#include "scanner/environment.h"

#include <algorithm>
#include <array>

#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::scanner {

std::string_view place_name(ImportedFrom place) {
  constexpr std::array<std::string_view, 5> names{"venv", "pythonpath", "pth", "user-site", "parent"};
  return names.at(static_cast<std::size_t>(place));
}

std::string_view place_in_words(ImportedFrom place) {
  constexpr std::array<std::string_view, 5> words{"in the venv", "on `PYTHONPATH`",
                                                  "in a folder that a `.pth` file names", "in the user's site folder",
                                                  "a system site package"};
  return words.at(static_cast<std::size_t>(place));
}

const Graft* Environment::graft_of(std::string_view path) const {
  const auto holds_it = [&](const Graft& graft) { return relative_to(path, graft.folder).has_value(); };
  const auto found = std::ranges::find_if(grafts, holds_it);
  return found != grafts.end() ? &*found : nullptr;
}

std::string Environment::host_path(std::string_view path) const {
  if (const Graft* graft = graft_of(path)) {
    return join_path(graft->source, held(relative_to(path, graft->folder)));
  }
  std::string full;
  full.reserve(root.native().size() + 1 + path.size());
  full.append(root.native()).append("/").append(path);
  return full;
}

std::optional<std::string> Environment::path_of(std::string_view host_path) const {
  if (const auto inside = relative_to(host_path, root.native())) {
    return std::string(*inside);
  }
  for (const Graft& graft : grafts) {
    if (const auto inside = relative_to(host_path, graft.source)) {
      std::string path = join_path(graft.folder, *inside);
      if (path == graft.site || find_file(files, path) != nullptr || !files_under(path).empty()) {
        return path;
      }
    }
  }
  return std::nullopt;
}

std::vector<std::string> Environment::search_order() const {
  std::vector<std::string> folders = site_folders;
  std::ranges::stable_partition(folders, [&](const std::string& folder) {
    const auto graft = std::ranges::find(grafts, folder, &Graft::site);
    return graft != grafts.end() && graft->is_ahead;
  });
  return folders;
}

Entry Environment::entry(const TreeFile& file, std::string path) const {
  return Entry::file(std::move(path), host_path(file.path), file.stat);
}

Entry Environment::borrowed_entry(const TreeFile& file, std::string path) const {
  return graft_of(file.path) != nullptr ? entry(file, std::move(path))
                                        : Entry::borrowed_file(std::move(path), root, file);
}

std::span<const TreeFile> Environment::files_under(std::string_view folder) const {
  const auto first_from = [&](char next) {
    return std::ranges::lower_bound(files, std::string(folder) + next, {}, &TreeFile::path);
  };
  return {first_from('/'), first_from('/' + 1)};
}

bool is_environment(const fs::path& folder) {
  return stat_path(folder / "pyvenv.cfg") || is_folder(folder / "conda-meta");
}

bool is_cached_bytecode(std::string_view path) {
  // A file that is still being written has a further suffix.
  const std::string_view name = name_of(path);
  return name_of(parent_of(path)) == "__pycache__" &&
         (contains(name, ".pyc") || name.ends_with(".pyo") || contains(name, ".nbi") || contains(name, ".nbc"));
}

bool is_interpreter(std::string_view path) {
  constexpr std::string_view plain = "bin/python";
  if (!path.starts_with(plain)) {
    return path == "bin/\U0001D70Bthon";  // Python 3.14 makes this one too.
  }
  const std::string_view version = path.substr(plain.size());
  return version.empty() || (version.starts_with('3') && version.find_first_not_of("0123456789.t") == version.npos);
}

}  // namespace cswbuild::scanner
