#include "export/dir/outside.h"

#include <algorithm>

#include "base/image_files.h"
#include "base/unknown.h"
#include "contents/contents_view.h"
#include "contents/entries.h"
#include "elf/loader.h"
#include "elf/loader_cache.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

constexpr std::string_view files_folder = "opt/cswbuild/added/files";
constexpr std::string_view libraries_folder = "opt/cswbuild/added/libraries";

bool is_outside_prefix(const Entry& entry) { return !relative_to(entry.path, contents::image_prefix); }

void move_files_in(const contents::Bundle& bundle, MovedIn& moved) {
  for (const Entry& entry : bundle.entries) {
    if (!is_outside_prefix(entry)) {
      continue;
    }
    // What comes from the home folder is in the prefix already, and has only a link outside.
    std::string inner(contents::without_prefix(trim(entry.link_target(), "/")));
    if (!inner.starts_with("added/home/")) {
      Entry& copy = moved.entries.emplace_back(entry);
      copy.path = join_path(files_folder, entry.path);
      inner = contents::without_prefix(copy.path);
    }
    const auto is_above = [&](const auto& placed) { return relative_to("/" + entry.path, placed.first).has_value(); };
    if (std::ranges::none_of(moved.placements, is_above)) {
      moved.placements.emplace("/" + entry.path, std::move(inner));
    }
  }
}

/// In an image, an added library is found by a link in one of the loader's folders.
void move_library_links_in(const contents::Bundle& bundle, const base::BaseFacts& base, MovedIn& moved) {
  for (const Entry& entry : bundle.entries) {
    if (entry.kind == FileKind::symlink && contains(name_of(entry.path), ".so") &&
        std::ranges::count(base.libraries.folders, "/" + std::string(parent_of(entry.path))) > 0) {
      moved.entries.push_back(Entry::symlink(join_path(libraries_folder, name_of(entry.path)),
                                             path_from(libraries_folder, entry.link_target().substr(1))));
    }
  }
}

/// A program or a library that was named by its path may be opened by that, as a plug-in is. Many in a folder that the
/// base lacks take one mount.
void place_binaries_named_by_path(const contents::Bundle& bundle, const imagebuild::Draft& draft, MovedIn& moved) {
  constexpr std::size_t most_single_mounts = 3;
  std::map<std::string, std::vector<const Entry*>> by_folder;
  for (const Entry& link : bundle.entries) {
    const std::string place = "/" + link.path;
    const auto names_it = [&](const contents::Addition& added) {
      const std::string& path = added.kind == contents::Addition::Kind::library ? added.value : added.program_path;
      return !path.empty() && relative_to(place, path);
    };
    if (is_outside_prefix(link) && link.kind == FileKind::symlink && std::ranges::any_of(draft.additions, names_it) &&
        std::ranges::count(draft.base.facts.libraries.folders, parent_of(place)) == 0) {
      by_folder[std::string(parent_of(place))].push_back(&link);
    }
  }
  const std::vector<contents::Bundle> no_bundles;
  base::ImageFiles system(draft.base, draft.host_layers, no_bundles);
  const auto inner_path = [](const Entry* link) { return contents::without_prefix(trim(link->link_target(), "/")); };
  for (const auto& [folder, links] : by_folder) {
    if (links.size() > most_single_mounts && !system.has(folder)) {
      moved.placements.emplace(folder, parent_of(inner_path(links.front())));
      continue;
    }
    std::ranges::for_each(links,
                          [&](const Entry* link) { moved.placements.emplace("/" + link->path, inner_path(link)); });
  }
}

/// The file that answers to a library's name among the layers' entries, or null.
const Entry* find_library(std::string_view name, const Entries& system, const base::BaseFacts& base) {
  for (const std::string& folder : base.libraries.folders) {
    const Entry* entry = contents::find_entry(system, join_path(folder, name).substr(1));
    for (int links = 0; entry != nullptr && entry->kind == FileKind::symlink && links < 40; ++links) {
      const std::string target = contents::target_of(*entry);
      const Entry* direct = contents::find_entry(system, target);
      entry = direct != nullptr ? direct : contents::find_entry(system, "usr/" + target);  // `/lib` is often a link.
    }
    if (entry != nullptr && entry->kind == FileKind::regular) {
      return entry;
    }
  }
  return nullptr;
}

void take_libraries_of_base(const imagebuild::Draft& draft, Workspace& workspace, MovedIn& moved) {
  Entries system;
  std::ranges::for_each(draft.host_layers, [&](const base::HostLayer& layer) { append(system, layer.entries); });
  contents::sort_without_repeats(system);

  elf::LibraryView below(draft.base.facts.libraries);
  const contents::ContentsView files(draft.bundles, "/" + draft.base.facts.real_prefix, below, workspace.memo,
                                     workspace.jobs);
  std::set<std::string, std::less<>> settled;
  std::vector<std::string> needed;
  for (const auto& [path, binary] : files.binaries()) {
    settled.insert({std::string(name_of(path)), binary.facts.soname});
    append(needed, binary.facts.needed);
  }
  while (!needed.empty()) {
    const std::string name = std::move(needed.back());
    needed.pop_back();
    const bool is_wanted = settled.insert(name).second && !contains(name, "/") && !base::is_assumed_library(name) &&
                           !elf::is_gpu_driver(name);
    if (const Entry* library = is_wanted ? find_library(name, system, draft.base.facts) : nullptr) {
      moved.entries.emplace_back(*library).path = join_path(libraries_folder, name);
      append(needed, elf::elf_facts(*library, workspace.memo).value_or(elf::ElfFacts()).needed);
    }
  }
}

/// Puts entries on a base, through its links, and leaves its folders as they are.
class BasePlacer {
 public:
  explicit BasePlacer(base::Base& base) : base_(base), image_(base, no_layers_, no_bundles_) {}

  void put(Entry entry, const std::string& place) {
    const std::string folder = image_.tree().real_path(parent_of(place)).value_or("");
    for (std::string_view above = folder; above.size() > 1; above = parent_of(above)) {
      if (const base::ImageFile* file = image_.tree().find(above)) {
        base_.facts.folders.emplace(above.substr(1), file->attributes);
      }
    }
    entry.path = join_path("/" + folder, name_of(place)).substr(1);
    entries.push_back(std::move(entry));
  }

  /// Where the base has a library of the same name, its own is used.
  void link_library(const Entry& library, const elf::ElfFacts& python) {
    const std::string name(name_of(library.path));
    if (const auto link = image_.place_for_library(name)) {
      put(Entry::symlink({}, "/" + library.path), *link);
      linked_.push_back(elf::CachedLibrary::of(name, "/" + library.path, python));
    }
  }

  /// `ctypes.util.find_library` reads nothing else.
  void extend_loader_cache() {
    const base::ImageFile* file = linked_.empty() ? nullptr : image_.tree().find(elf::loader_cache_path);
    if (auto libraries =
            file != nullptr && file->summary ? elf::parse_loader_cache(file->summary->text) : std::nullopt) {
      append(*libraries, linked_);
      put(Entry::bytes({}, elf::format_loader_cache(*std::move(libraries))), join_path("/", elf::loader_cache_path));
    }
  }

  Entries entries;

 private:
  base::Base& base_;
  std::vector<base::HostLayer> no_layers_;
  std::vector<contents::Bundle> no_bundles_;
  base::ImageFiles image_;
  std::vector<elf::CachedLibrary> linked_;
};

}  // namespace

MovedIn move_into_prefix(const imagebuild::Draft& draft, Workspace& workspace) {
  MovedIn moved;
  for (const contents::Bundle& bundle : draft.bundles) {
    if (bundle.kind == contents::Bundle::Kind::added_files) {
      move_files_in(bundle, moved);
    } else if (bundle.kind == contents::Bundle::Kind::added_binaries) {
      move_library_links_in(bundle, draft.base.facts, moved);
      place_binaries_named_by_path(bundle, draft, moved);
    }
  }
  if (!draft.host_layers.empty()) {
    take_libraries_of_base(draft, workspace, moved);
  }
  return moved;
}

Entries move_out_of_prefix(Entries entries, const std::map<std::string, std::string>& placements, base::Base& base) {
  const auto& binaries = base.facts.libraries.files;
  const auto python = binaries.find(base::python_or_placeholder(base.facts, {}).executable);
  BasePlacer placer(base);
  for (Entry& entry : entries) {
    if (const auto place = relative_to(entry.path, files_folder)) {
      const std::string path = join_path("/", *place);
      placer.put(std::move(entry), path);
      continue;
    }
    if (parent_of(entry.path) == libraries_folder) {
      placer.link_library(entry, python != binaries.end() ? python->second : elf::ElfFacts());
    }
    placer.entries.push_back(std::move(entry));
  }
  for (const auto& [place, inner] : placements) {
    if (!relative_to(contents::under_prefix(inner), files_folder)) {
      placer.put(Entry::symlink({}, "/" + contents::under_prefix(inner)), place);
    }
  }
  placer.extend_loader_cache();
  contents::sort_without_repeats(placer.entries);
  return std::move(placer.entries);
}

}  // namespace cswbuild::exports
