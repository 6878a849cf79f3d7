#include "base/host/libraries.h"

#include <fmt/core.h>

#include "elf/loader_cache.h"
#include "support/fs/path.h"
#include "support/lookup.h"

namespace cswbuild::base {

void HostLibraries::note_shipped(const Entry& entry) { shipped_.emplace(entry.host_path(), "/" + entry.path); }

void HostLibraries::add(const elf::LinkMap& process) {
  // Whether an object moves along with the prefix, so that its `$ORIGIN` leads to the same files in the image.
  std::vector<bool> moves_with_prefix(process.objects.size());
  std::vector<bool> left_out(process.objects.size());
  for (std::size_t i = 0; i < process.objects.size(); ++i) {
    const elf::LoadedObject& object = process.objects[i];
    const bool is_caller = object.found_by == elf::FoundBy::caller;
    const bool follows_prefix =
        is_caller || (object.found_by == elf::FoundBy::origin && moves_with_prefix[object.origin_of]);
    moves_with_prefix[i] = follows_prefix && relative_to(object.path, layout_.host_prefix);
    left_out[i] = !is_caller && (elf::is_gpu_driver(object.path) || elf::is_gpu_driver(object.real_path) ||
                                 left_out[object.needed_by]);
    if (!is_caller && !left_out[i] && !relative_to(object.path, venv_mount)) {
      put(moves_with_prefix[i] ? *layout_.relocated(object.path) : place_of(object), object.real_path);
    }
  }
}

Entry HostLibraries::loader_cache() const {
  std::vector<elf::CachedLibrary> libraries;
  for (const auto& [path, host_path] : placed_) {
    if (parent_of(path) == layout_.library_folder) {
      libraries.push_back(elf::CachedLibrary::of(std::string(name_of(path)), "/" + path, layout_.program));
    }
  }
  return Entry::bytes(std::string(elf::loader_cache_path), elf::format_loader_cache(std::move(libraries)));
}

std::string HostLibraries::place_of(const elf::LoadedObject& library) const {
  if (library.found_by == elf::FoundBy::own_path) {
    return merged_path(library.name);
  }
  std::string by_name = fmt::format("{}/{}", layout_.library_folder, name_of(library.name));
  // Of two libraries with one name, the one that an RPATH chose can stay where that looks for it.
  const std::string* holder = value_at(placed_, by_name);
  const bool is_taken = holder != nullptr && *holder != library.real_path;
  return is_taken && library.found_by == elf::FoundBy::rpath ? merged_path(library.path) : by_name;
}

void HostLibraries::put(const std::string& path, const std::string& host_path) {
  if (!placed_.try_emplace(path, host_path).second) {
    return;
  }
  if (const std::string* shipped = value_at(shipped_, host_path)) {
    entries_.push_back(Entry::symlink(path, *shipped));
  } else if (auto entry = host_.entry(path, host_path)) {
    entries_.push_back(std::move(*entry));
  }
}

}  // namespace cswbuild::base
