#include "contents/cpu_only/libraries.h"

#include <fmt/core.h>

#include <array>

#include "elf/device_code.h"
#include "elf/stand_in.h"
#include "support/fs/as_listed.h"
#include "support/held.h"
#include "support/lookup.h"
#include "support/text/text.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::contents {
namespace {

constexpr std::uint64_t least_device_code = 256 * KiB;
constexpr std::uint64_t usual_stand_in_size = 64 * KiB;

/// One of CUDA's libraries that work on a GPU's memory, or compile for one. Programs call CUDA's runtime, its profiler
/// and the front of cuDNN with no GPU too, to learn that there is none or to ask for a version.
bool serves_only_gpus(std::string_view name) {
  static constexpr auto families = std::to_array<std::string_view>(
      {"libcublas", "libcudnn_", "libcufft", "libcufile", "libcurand", "libcusolver", "libcusparse", "libcutensor",
       "libnccl", "libnpp", "libnvJitLink", "libnvinfer", "libnvjpeg", "libnvperf_", "libnvrtc", "libnvshmem_host"});
  return std::ranges::any_of(families, [&](std::string_view family) { return name.starts_with(family); }) &&
         !name.starts_with("libcudnn_graph");
}

/// Their licence allows no change.
bool is_nvidias(std::string_view package, std::string_view name) {
  return package.starts_with("nvidia") || package.starts_with("tensorrt") || package.starts_with("cuda-") ||
         name.starts_with("libcu") || name.starts_with("libnv") || serves_only_gpus(name);
}

struct Library {
  std::string package;
  const TreeFile* file = nullptr;
  Entry entry;
  std::optional<elf::ElfFacts> facts;
  std::uint64_t device_code = 0;
  bool gets_stand_in = false;
};

std::vector<Library> list_libraries(const scanner::Environment& environment, const Slimming& slimming) {
  std::vector<Library> libraries;
  const auto add = [&](const std::string& package, std::size_t index) {
    if (const TreeFile& file = environment.files[index];
        file.stat.kind == FileKind::regular && elf::is_library_name(file.path)) {
      libraries.push_back({package, &file, environment.entry(file, under_prefix(file.path))});
    }
  };
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (!slimming.dropped.names.contains(distribution.name)) {
      std::ranges::for_each(distribution.files,
                            [&](const scanner::OwnedFile& owned) { add(distribution.name, owned.index); });
    }
  }
  std::ranges::for_each(environment.unowned, [&](std::size_t index) { add("", index); });
  return libraries;
}

void examine(Library& library, Memo& memo) {
  const Entry& entry = library.entry;
  const std::string_view name = name_of(entry.path);
  library.facts = elf::elf_facts(entry, memo);
  if (library.package.empty() || !library.facts || !library.facts->complete) {
    return;
  }
  if (serves_only_gpus(name) && !library.facts->soname.empty()) {
    library.gets_stand_in = memo.get<bool>(
        "has symbols", entry.fingerprint, [&] { return elf::read_symbols(File::open(entry.host_path())).has_value(); });
  } else if (entry.size >= least_device_code && !is_nvidias(library.package, name)) {
    library.device_code = memo.get<std::uint64_t>("device code", entry.fingerprint, [&] {
      const auto tables = elf::read_tables(File::open(entry.host_path()));
      return tables ? elf::removable_device_code(*tables, entry.size) : 0;
    });
  }
}

/// Whether it takes what a stand-in would lack. C++'s runtime, by a name with no version, is to be had elsewhere.
bool takes_more_from(const Entry& user, const Entry& provider, Memo& memo) {
  return memo.get<bool>("takes more", user.fingerprint.with(provider.fingerprint), [&] {
    const auto offered = elf::read_symbols(File::open(provider.host_path()));
    std::set<std::string_view> lacking;
    for (const elf::Symbol& symbol : held(offered)) {
      if (symbol.is_defined && !elf::is_in_stand_in(symbol) &&
          !(elf::is_of_cxx_runtime(symbol) && symbol.version.empty())) {
        lacking.insert(symbol.name);
      }
    }
    if (lacking.empty() || !user.is_on_disk()) {
      return !lacking.empty();
    }
    const auto used = elf::read_symbols(File::open(user.host_path()));
    return !used || std::ranges::any_of(*used, [&](const elf::Symbol& symbol) {
      return !symbol.is_defined && lacking.contains(symbol.name);
    });
  });
}

Entry stand_in_for(const Library& library) {
  const auto make = [path = library.entry.host_path(), listed = library.entry.host_stat(),
                     facts = held(library.facts)] {
    const File file = File::open(path);
    const auto symbols = elf::read_symbols(file);
    if (!symbols || !is_as_listed(file.stat(), listed)) {
      throw file_changed(path);
    }
    return open_bytes(elf::make_stand_in(
        facts, *symbols,
        fmt::format("cswbuild: {} was called, but this image was built with --cpu-only and has a stand-in for it\n",
                    facts.soname)));
  };
  return {.path = library.entry.path,
          .mode = library.entry.mode,
          .size = usual_stand_in_size,
          .fingerprint = library.entry.fingerprint.with("stand-in"),
          .source = make};
}

}  // namespace

void slim_libraries(const scanner::Environment& environment, Memo& memo, unsigned jobs, Slimming& slimming) {
  std::vector<Library> libraries = list_libraries(environment, slimming);
  parallel_for(libraries.size(), threads_for_files_in(environment.root, jobs),
               [&](std::size_t i) { examine(libraries[i], memo); });
  for (const Library& library : libraries) {
    const Entry& entry = library.entry;
    if (library.gets_stand_in) {
      slimming.replaced.try_emplace(
          library.file->path,
          Slimming::Replacement{library.package, Slimming::Change::stand_in, stand_in_for(library), entry});
    } else if (library.device_code >= least_device_code) {
      slimming.replaced.try_emplace(library.file->path,
                                    Slimming::Replacement{library.package, Slimming::Change::device_code_cut_out,
                                                          elf::without_device_code(entry, library.device_code), entry});
    }
  }
}

void keep_what_is_needed(const Entries& users, Memo& memo, Slimming& slimming) {
  std::multimap<std::string, std::string> stand_ins;  // The paths, by soname.
  for (const auto& [path, replacement] : slimming.replaced) {
    if (replacement.change == Slimming::Change::stand_in) {
      stand_ins.emplace(held(elf::elf_facts(replacement.original, memo)).soname, path);
    }
  }
  const auto stands_in = [&](const Entry& entry) {
    const auto* replacement = value_at(slimming.replaced, std::string(without_prefix(entry.path)));
    return replacement != nullptr && replacement->change == Slimming::Change::stand_in;
  };
  for (bool has_changed = !stand_ins.empty(); std::exchange(has_changed, false);) {
    for (const Entry& user : users) {
      const auto facts = stands_in(user) ? std::nullopt : elf::elf_facts(user, memo);
      for (const std::string& needed : facts.value_or(elf::ElfFacts()).needed) {
        for (auto [each, end] = stand_ins.equal_range(needed); each != end; ++each) {
          const auto* provider = value_at(slimming.replaced, each->second);
          if (provider != nullptr && takes_more_from(user, provider->original, memo)) {
            slimming.replaced.erase(each->second);
            has_changed = true;
          }
        }
      }
    }
  }
}

}  // namespace cswbuild::contents
