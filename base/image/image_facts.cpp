#include "base/image/image_facts.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/image/image_python.h"
#include "elf/library_folders.h"
#include "elf/loader.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/lookup.h"
#include "support/text/text.h"

namespace cswbuild::base {
namespace {

std::string machine_of_architecture(const std::string& architecture) {
  const std::map<std::string, std::string> machines = {
      {"amd64", "x86_64"}, {"arm64", "aarch64"}, {"386", "i686"}, {"arm", "armv7l"}};
  const std::string* machine = value_at(machines, architecture);
  return machine != nullptr ? *machine : architecture;
}

/// For a loader that was moved out of the folder that it searches, as the host base's is. libc is still there.
std::optional<std::string> folder_of_libc(RootFilesystem& tree, const elf::ElfFacts& program) {
  for (const char* top : {"/lib", "/usr/lib"}) {
    for (const auto& [path, file] : tree.beneath(tree.real_path(top).value_or(top))) {
      const elf::ElfFacts* libc = name_of(path) == "libc.so.6" ? tree.elf_at(path) : nullptr;
      if (libc != nullptr && libc->fits(program)) {
        return std::string(parent_of(path));
      }
    }
  }
  return std::nullopt;
}

std::vector<std::string> image_library_folders(RootFilesystem& tree, const elf::ElfFacts& program) {
  const auto read = [&](const std::string& pattern) {
    const std::string folder = tree.real_path(parent_of(pattern)).value_or("");
    const std::string real_pattern = join_path(folder, name_of(pattern));
    std::vector<std::string> texts;
    for (const auto& [path, unresolved] : tree.beneath(folder)) {
      const ImageFile* file =
          ::fnmatch(real_pattern.c_str(), path.c_str(), FNM_PATHNAME) == 0 ? tree.find(path) : nullptr;
      if (file != nullptr && file->summary) {
        texts.push_back(file->summary->text);
      }
    }
    return texts;
  };
  // The loader knows of the configured folders only through ldconfig's cache.
  const bool has_cache = tree.find("/etc/ld.so.cache") != nullptr;
  std::vector<std::string> folders = elf::system_library_folders(
      tree, program, has_cache ? elf::configured_library_folders(read) : std::vector<std::string>());
  const auto has_libc = [&](const std::string& folder) {
    const elf::ElfFacts* libc = tree.elf_at(tree.real_path(folder + "/libc.so.6").value_or(""));
    return libc != nullptr && libc->fits(program);
  };
  if (std::ranges::count(program.needed, "libc.so.6") > 0 && std::ranges::none_of(folders, has_libc)) {
    if (auto folder = folder_of_libc(tree, program)) {
      folders.push_back(std::move(*folder));
    }
  }
  return folders;
}

elf::LibraryTree image_libraries(RootFilesystem& tree, const elf::ElfFacts& program) {
  elf::LibraryTree libraries{.folders = image_library_folders(tree, program)};
  std::set<std::string_view> on_the_way;
  for (const auto& [path, file] : tree.files()) {
    const ImageFile* target = file.kind == FileKind::symlink ? tree.find(path) : &file;
    if (target != nullptr && target->summary && target->summary->elf) {
      if (target == &file) {
        libraries.files.emplace(path, held(file.summary->elf));
      }
      for (std::string_view above = path; on_the_way.insert(above).second;) {
        above = parent_of(above);
      }
    }
  }
  for (const auto& [path, file] : tree.files()) {
    const auto real = file.kind == FileKind::symlink ? tree.real_path(path) : std::nullopt;
    if (real && on_the_way.contains(*real)) {
      libraries.links.emplace(path, file.link_target);
    }
  }
  return libraries;
}

/// Fills in what the program and the libraries that it starts with tell of the target.
void describe_process(RootFilesystem& tree, const std::string& program, BaseFacts& facts) {
  const elf::ElfFacts& elf = *tree.elf_at(program);
  facts.libraries = image_libraries(tree, elf);
  if (std::string machine = elf.machine_name(); !machine.empty()) {
    facts.target.machine = std::move(machine);
  }
  elf::Loader loader(tree, {.system = facts.libraries.folders});
  const elf::LinkMap process = loader.open(loader.start(program), "libc.so.6");
  for (const elf::LoadedObject& object : process.objects) {
    const FileSummary& summary = *tree.find(object.real_path)->summary;
    facts.target.python_patch = summary.python_patch.value_or(facts.target.python_patch);
    facts.target.glibc = summary.glibc ? summary.glibc : facts.target.glibc;
  }
}

/// In a base without Python, libc stands in for it: that is a program too.
std::optional<std::string> libc_of_machine(const RootFilesystem& tree, const std::string& machine) {
  for (const auto& [path, file] : tree.files()) {
    if (file.summary && file.summary->glibc && held(file.summary->elf).machine_name() == machine) {
      return path;
    }
  }
  return std::nullopt;
}

/// The real path of a folder that a layer will write in. Notes it and its parents, where the base has them.
std::string claim_folder(RootFilesystem& tree, const std::string& path, BaseFacts& facts) {
  const auto refuse = [&](const std::string& cause) {
    return Error(Failure::usage, fmt::format("the base leaves no room for `{}`: {}", path, cause),
                 "name another image with `--base`");
  };
  const auto real = tree.real_path(path);
  if (!real || *real == "/") {
    throw refuse("its links lead in a circle or to the root");
  }
  for (std::string_view folder = *real; !folder.empty(); folder = parent_of(folder)) {
    if (const ImageFile* file = tree.find(folder)) {
      if (file->kind != FileKind::directory) {
        throw refuse(fmt::format("`{}` is no folder", folder));
      }
      facts.folders.emplace(folder.substr(1), file->attributes);
    }
  }
  return *real;
}

/// Those that name a fixed place. A relative one is the job's, since it depends on where that starts.
std::vector<std::string> python_path_folders(const registry::ImageConfig& config) {
  std::vector<std::string> folders;
  for (const std::string_view folder : split(image_variable(config, "PYTHONPATH"), ":")) {
    if (folder.starts_with('/')) {
      folders.push_back(join_path("/", folder));
    }
  }
  return folders;
}

}  // namespace

std::string_view image_variable(const registry::ImageConfig& config, std::string_view name) {
  std::string_view value;
  for (const std::string& variable : config.environment) {
    if (const auto parts = split_once(variable, "="); parts && parts->first == name) {
      value = parts->second;
    }
  }
  return value;
}

contents::BasePython python_with_settings(std::string executable, std::string site_folder,
                                          const registry::ImageConfig& config) {
  return {std::move(executable), std::move(site_folder), python_path_folders(config),
          std::string(image_variable(config, "HOME"))};
}

BaseFacts image_facts(RootFilesystem& tree, const registry::ImageConfig& config, pyspec::MinorVersion python,
                      bool free_threaded) {
  BaseFacts facts{.target = {.machine = machine_of_architecture(config.platform.architecture)}};
  facts.real_prefix = claim_folder(tree, fmt::format("/{}", contents::image_prefix), facts).substr(1);

  std::vector<ImagePython> pythons = find_pythons(tree, image_variable(config, "PATH"));
  std::ranges::stable_partition(pythons,
                                [&](const ImagePython& each) { return each.stdlib.ends_with('t') == free_threaded; });
  for (const ImagePython& other : pythons) {
    if (other.version != python) {
      facts.other_pythons.emplace(other.executable, other.version);
    }
  }
  const auto match = std::ranges::find(pythons, python, &ImagePython::version);
  if (match != pythons.end()) {
    const std::string site_folder = own_site_folder(match->site, match->prefix, match->stdlib);
    facts.python = python_with_settings(match->executable, claim_folder(tree, site_folder, facts), config);
    facts.distributions = find_distributions(tree, *match);
  }
  if (!pythons.empty()) {
    const ImagePython& chosen = match != pythons.end() ? *match : pythons.front();
    facts.target.python = chosen.version;
    facts.target.free_threaded = chosen.stdlib.ends_with('t');
    describe_process(tree, chosen.executable, facts);
  } else if (const auto libc = libc_of_machine(tree, facts.target.machine)) {
    describe_process(tree, *libc, facts);
  }
  return facts;
}

}  // namespace cswbuild::base
