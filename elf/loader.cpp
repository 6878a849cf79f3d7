#include "elf/loader.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::elf {
namespace {

std::string with_token(std::string_view path, std::string_view token, std::string_view value) {
  const std::string plain = fmt::format("${}", token);
  return replace_all(replace_all(path, fmt::format("${{{}}}", token), plain), plain, value);
}

}  // namespace

const LoadedObject* LinkMap::find(std::string_view name) const {
  const auto found = std::ranges::find_if(
      objects, [&](const LoadedObject& object) { return object.name == name || object.elf->soname == name; });
  return found != objects.end() ? &*found : nullptr;
}

bool is_gpu_driver(std::string_view library) {
  constexpr std::array<std::string_view, 5> driver_names = {"libcuda.so", "libcudadebugger.so", "libnvidia-",
                                                            "libnvcuvid.so", "libnvoptix.so"};
  return std::ranges::any_of(driver_names,
                             [name = name_of(library)](std::string_view start) { return name.starts_with(start); });
}

LinkMap Loader::start(const std::string& program) {
  LoadedObject object = look_at(program);
  if (object.elf == nullptr) {
    return {};
  }
  object.name = program;
  object.path = object.real_path;  // A program's `$ORIGIN`, unlike a library's, is that of the file behind its link.
  LinkMap process{.objects = {object}};
  if (!object.elf->interpreter.empty()) {
    load(process, 0, object.elf->interpreter);
  }
  load_needs(process, 0);
  return process;
}

LinkMap Loader::open(LinkMap process, const std::string& name) {
  const std::size_t first = process.objects.size();
  if (first > 0) {
    load(process, 0, name);
  }
  if (process.objects.size() > first && name.starts_with('/')) {
    process.objects[first].found_by = FoundBy::caller;
  }
  load_needs(process, first);
  return process;
}

LinkMap Loader::open_or_start(const LinkMap& python, const std::string& path) {
  return is_library_name(path) ? open(python, path) : start(path);
}

const LoadedObject& Loader::look_at(const std::string& path) {
  const auto [place, is_new] = seen_.try_emplace(path);
  LoadedObject& object = place->second;
  if (const auto folder = is_new ? files_.real_path(parent_of(path)) : std::nullopt) {
    object.path = join_path(*folder, name_of(path));
    object.real_path =
        files_.link_at(object.path) != nullptr ? files_.real_path(object.path).value_or("") : object.path;
    object.elf = object.real_path.empty() ? nullptr : files_.elf_at(object.real_path);
  }
  return object;
}

/// glibc keeps its own library in the folder that `$LIB` names, and that library's symbol versions tell its age.
const Loader::Conventions& Loader::conventions(const LinkMap& process) {
  const ElfFacts& program = *process.objects.front().elf;
  const auto [place, is_new] = conventions_.try_emplace(program.machine);
  Conventions& found = place->second;
  if (!is_new) {
    return found;
  }
  const auto folder = std::ranges::find_if(search_.system, [&](const std::string& each) {
    const ElfFacts* libc = look_at(each + "/libc.so.6").elf;
    return libc != nullptr && libc->fits(program);
  });
  if (folder == search_.system.end()) {
    return found;
  }
  found.lib = relative_to(*folder, "/usr").value_or(trim(*folder, "/"));
  const std::vector<std::string>& versions = look_at(*folder + "/libc.so.6").elf->versions_defined;
  if (program.machine == EM_X86_64 && std::ranges::count(versions, "GLIBC_2.33") > 0) {
    found.subfolders = {"", "glibc-hwcaps/x86-64-v2/", "glibc-hwcaps/x86-64-v3/"};
    found.last_subfolders = {"glibc-hwcaps/x86-64-v4/"};
  }
  if (std::ranges::count(versions, "GLIBC_2.38") == 0) {
    found.last_subfolders.insert(found.last_subfolders.begin(), {"tls/", program.machine_name() + "/"});
  }
  return found;
}

std::optional<LoadedObject> Loader::try_path(const LinkMap& process, std::size_t owner, std::string_view path,
                                             FoundBy how) {
  std::string expanded(path);
  if (contains(path, "$")) {
    expanded = with_token(with_token(path, "LIB", conventions(process).lib), "PLATFORM",
                          process.objects.front().elf->machine_name());
  }
  if (contains(path, "$ORIGIN") || contains(path, "${ORIGIN}")) {
    expanded = with_token(expanded, "ORIGIN", parent_of(process.objects[owner].path));
    how = FoundBy::origin;
  }
  if (!expanded.starts_with('/')) {
    return std::nullopt;
  }
  const LoadedObject& candidate = look_at(expanded);
  if (candidate.elf == nullptr || !candidate.elf->fits(*process.objects.front().elf)) {
    return std::nullopt;
  }
  LoadedObject object = candidate;
  object.found_by = how;
  object.origin_of = owner;
  return object;
}

std::optional<LoadedObject> Loader::try_folders(const LinkMap& process, std::size_t owner,
                                                const std::vector<std::string>& folders,
                                                const std::vector<std::string>& names, FoundBy how) {
  for (const std::string& folder : folders) {
    for (const std::string& name : names) {
      if (auto object = try_path(process, owner, fmt::format("{}/{}", folder, name), how)) {
        return object;
      }
    }
  }
  return std::nullopt;
}

std::optional<LoadedObject> Loader::search(const LinkMap& process, std::size_t needed_by, const std::string& name) {
  if (contains(name, "/")) {
    return try_path(process, needed_by, name, FoundBy::own_path);
  }
  const Conventions& glibc = conventions(process);
  auto object = search_in(process, needed_by, glibc.subfolders, name);
  return object ? object : search_in(process, needed_by, glibc.last_subfolders, name);
}

std::optional<LoadedObject> Loader::search_in(const LinkMap& process, std::size_t needed_by,
                                              const std::vector<std::string>& subfolders, const std::string& name) {
  std::vector<std::string> names = subfolders;
  std::ranges::for_each(names, [&](std::string& subfolder) { subfolder += name; });
  const auto& runpath = process.objects[needed_by].elf->runpath;
  for (std::size_t owner = needed_by; !runpath; owner = process.objects[owner].needed_by) {
    if (auto object = try_folders(process, owner, process.objects[owner].elf->rpath, names, FoundBy::rpath)) {
      return object;
    }
    if (owner == 0) {
      break;
    }
  }
  auto object = try_folders(process, 0, search_.library_path, names, FoundBy::library_path);
  if (!object && runpath) {
    object = try_folders(process, needed_by, *runpath, names, FoundBy::rpath);
  }
  return object ? object : try_folders(process, 0, search_.system, names, FoundBy::system);
}

void Loader::load(LinkMap& process, std::size_t needed_by, const std::string& name) {
  if (process.find(name) != nullptr) {
    return;
  }
  if (auto object = search(process, needed_by, name)) {
    object->name = name;
    object->needed_by = needed_by;
    process.objects.push_back(std::move(*object));
  } else {
    process.missing.push_back({name, needed_by});
  }
}

void Loader::load_needs(LinkMap& process, std::size_t first) {
  for (std::size_t i = first; i < process.objects.size(); ++i) {
    for (const std::string& name : process.objects[i].elf->needed) {
      load(process, i, name);
    }
  }
}

}  // namespace cswbuild::elf
