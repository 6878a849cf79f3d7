#include "base/unknown.h"

#include <algorithm>
#include <array>

#include "base/host/layers.h"
#include "base/host/layout.h"
#include "base/image/root_filesystem.h"
#include "elf/host_view.h"
#include "elf/loader.h"
#include "support/fs/path.h"
#include "support/lookup.h"

namespace cswbuild::base {
namespace {

/// The policy also lists libatomic and the libraries of a desktop, such as libGL, X11 and GLib. The images that a
/// worker is likely to have lack those, so they are not assumed.
constexpr auto assumed_libraries = std::to_array<std::string_view>(
    {"libanl.so.1", "libc.so.6", "libdl.so.2", "libexpat.so.1", "libgcc_s.so.1", "libm.so.6", "libmvec.so.1",
     "libnsl.so.1", "libpthread.so.0", "libresolv.so.2", "librt.so.1", "libstdc++.so.6", "libutil.so.1", "libz.so.1"});

/// An added folder is mounted on the workers. These are listed so that none is mounted over one of the system's.
constexpr auto standard_folders = std::to_array<std::string_view>(
    {"etc", "home", "opt", "tmp", "usr/bin", "usr/local/bin", "usr/local/lib", "usr/local/share", "usr/share", "var"});

constexpr auto standard_programs = std::to_array<std::string_view>({"/bin/sh", "/usr/bin/env"});

/// What such a file needs in turn is the worker's concern.
elf::ElfFacts without_needs(elf::ElfFacts facts) {
  std::erase_if(facts.needed, std::not_fn(is_assumed_library));
  facts.rpath.clear();
  facts.runpath.reset();
  facts.versions_needed.clear();
  return facts;
}

void list_assumed_files(Base& base) {
  base.list_files = [libraries = base.facts.libraries](RootFilesystem& tree) {
    tree.add_layer();
    for (const std::string_view folder : standard_folders) {
      tree.add(folder, {});
    }
    for (const std::string_view path : standard_programs) {
      tree.add(path, {.kind = FileKind::regular});
    }
    for (const auto& [path, facts] : libraries.files) {
      tree.add(path, {.kind = FileKind::regular});
    }
  };
}

void drop_unreported_libraries(const ReportedSystem& system, elf::LibraryTree& libraries) {
  const auto is_lacking = [&](std::string_view name) {
    return name.starts_with("lib") && !system.libraries.contains(std::string(name));
  };
  std::erase_if(libraries.files, [&](const auto& file) { return is_lacking(name_of(file.first)); });
  for (auto& [path, facts] : libraries.files) {
    std::erase_if(facts.needed, is_lacking);
  }
}

}  // namespace

bool is_assumed_library(std::string_view name) {
  return std::ranges::count(assumed_libraries, name) > 0 || name.starts_with("ld-linux") ||
         name.starts_with("ld64.so.");
}

Base unknown_base(const scanner::Interpreter& interpreter, Memo& memo) {
  Base base{.facts = host_base_facts(interpreter, memo), .is_unknown = true};
  elf::LibraryTree& libraries = base.facts.libraries;
  elf::HostView host(memo);
  const elf::ElfFacts program = HostLayout::of(interpreter, host).program;
  libraries.files.emplace(python_or_placeholder(base.facts, interpreter.target.python).executable,
                          without_needs(program));

  // The system's copies count, and not those that a conda environment or a loaded module has.
  const std::vector<std::string> folders = host.search_path(program).system;
  const auto take = [&](const std::string& place, const std::string& path) {
    if (const elf::ElfFacts* facts = host.elf_at(host.real_path(path).value_or(""));
        facts != nullptr && facts->fits(program)) {
      libraries.files.emplace(place, without_needs(*facts));
    }
  };
  for (const std::string_view name : assumed_libraries) {
    for (const std::string& folder : folders) {
      take(join_path(libraries.folders.front(), name), join_path(folder, name));
    }
  }
  take(program.interpreter, program.interpreter);
  take(join_path(libraries.folders.front(), name_of(program.interpreter)), program.interpreter);

  list_assumed_files(base);
  return base;
}

void adopt_report(std::shared_ptr<const ReportedSystem> system, Base& base) {
  base.reported = std::move(system);
  if (base.is_reported()) {
    base.facts.target.glibc = base.reported->glibc;
    drop_unreported_libraries(*base.reported, base.facts.libraries);
    list_assumed_files(base);
  }
}

Base as_reported(Base base) {
  const std::string folder = "/reported";
  const ReportedSystem& system = *base.reported;
  elf::LibraryTree& libraries = base.facts.libraries;
  base.facts.target.glibc = system.glibc;
  drop_unreported_libraries(system, libraries);
  const elf::ElfFacts any = libraries.files.begin()->second;
  for (auto& [path, facts] : libraries.files) {  // The loader is opened by its path.
    if (const auto* versions = value_at(system.libraries, std::string(name_of(path)))) {
      facts.versions_defined = *versions;
    }
  }
  for (const auto& [name, versions] : system.libraries) {
    libraries.files.emplace(join_path(folder, name), elf::ElfFacts{.machine = any.machine,
                                                                   .words = any.words,
                                                                   .complete = true,
                                                                   .soname = name,
                                                                   .versions_defined = versions});
  }
  libraries.folders.insert(libraries.folders.begin(), folder);
  return base;
}

}  // namespace cswbuild::base
