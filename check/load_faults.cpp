#include "check/load_faults.h"

#include <algorithm>
#include <unordered_set>

#include "base/host/libraries.h"
#include "base/image/image_facts.h"
#include "contents/contents_view.h"
#include "elf/host_view.h"
#include "elf/symbol_versions.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/lookup.h"
#include "support/text/text.h"

namespace cswbuild::check {
namespace {

elf::SearchPath search_path_of_image(const base::Base& base) {
  const auto folders = split(base.image ? base::image_variable(base.image->config, "LD_LIBRARY_PATH") : "", ":;");
  return {.library_path = {folders.begin(), folders.end()}, .system = base.facts.libraries.folders};
}

elf::SearchPath search_path_of_host(elf::HostView& host, const scanner::Interpreter& interpreter) {
  const elf::ElfFacts* program = host.elf_at(host.real_path(interpreter.executable.native()).value_or(""));
  return host.search_path(program != nullptr ? *program : elf::ElfFacts{});
}

/// From 2.41 on, glibc no longer makes the stack executable for a library that a running program opens.
bool refuses_executable_stacks(const pyspec::Target& target, std::string_view tunables) {
  return target.glibc && *target.glibc >= pyspec::MinorVersion{2, 41} && !contains(tunables, "glibc.rtld.execstack=2");
}

bool wants_executable_stack(const elf::LoadedObject& object) { return object.elf->wants_executable_stack; }

/// A system on which Python has started.
class RunningPython {
 public:
  RunningPython(elf::FileView& files, elf::SearchPath search, const std::string& executable)
      : loader_(files, std::move(search)), python_(loader_.start(executable)) {}

  elf::LinkMap load(const std::string& path) { return loader_.open_or_start(python_, path); }
  [[nodiscard]] const elf::LinkMap& at_start() const { return python_; }

 private:
  elf::Loader loader_;
  elf::LinkMap python_;
};

/// The host base takes from this machine whatever the contents load, so there they are tried on this machine's files.
class LoadTrial {
 public:
  LoadTrial(const std::vector<contents::Bundle>& bundles, const base::Base& base, const scanner::Environment& venv,
            const LostLibraries& lost, const scanner::Interpreter& interpreter, Workspace& workspace)
      : venv_(venv),
        lost_(lost),
        interpreter_(interpreter),
        other_c_library_(has_other_c_library(base.facts, interpreter.target)),
        image_refuses_stacks_(
            (base.image || base.reported) &&
            refuses_executable_stacks(base.facts.target,
                                      base.image ? base::image_variable(base.image->config, "GLIBC_TUNABLES") : "")),
        base_files_(base.facts.libraries),
        host_files_(workspace.memo),
        image_files_(
            bundles, !base.is_host() ? "/" + base.facts.real_prefix : std::string(base::HostLibraries::venv_mount),
            !base.is_host() ? static_cast<elf::FileView&>(base_files_) : host_files_, workspace.memo, workspace.jobs),
        image_(image_files_,
               !base.is_host() ? search_path_of_image(base) : search_path_of_host(host_files_, interpreter),
               !base.is_host() ? held(base.facts.python).executable
                               : interpreter.executable_at(base::HostLibraries::venv_mount)) {
    for (const auto& [path, binary] : image_files_.binaries()) {
      venv_names_.insert({name_of(path), binary.facts.soname});
      host_paths_.insert(binary.entry->host_path());
      if (base.reported) {
        loaded_by_name_.insert(binary.facts.needed.begin(), binary.facts.needed.end());
      }
    }
  }

  std::vector<LoadFault> run() {
    std::vector<LoadFault> faults;
    for (const auto& [path, binary] : image_files_.binaries()) {
      // The workers may have their own copy of a library that a snapshot brings, so that is tried through its users.
      const bool may_be_unused = contains(path, "/added/root/") && loaded_by_name_.contains(binary.facts.soname);
      if (binary.facts.machine_name() == interpreter_.target.machine && !may_be_unused) {
        append(faults, other_c_library_ ? c_library_faults(path, binary) : faults_of(path, *binary.entry));
      }
    }
    return faults;
  }

 private:
  /// Python does not even look at the extensions of another C library, whatever they are linked with.
  std::vector<LoadFault> c_library_faults(const std::string& path, const contents::ContentsView::Binary& binary) {
    const bool is_bound = !binary.facts.needed.empty() || contains(name_of(path), ".cpython-");
    if (is_bound && would_load(load_on_host(*binary.entry))) {
      return {{.kind = LoadFault::Kind::c_library, .file = binary.entry}};
    }
    return {};
  }

  std::vector<LoadFault> faults_of(const std::string& path, const Entry& entry) {
    const elf::LinkMap process = image_.load(path);
    std::vector<LoadFault> faults = version_faults(process);
    append(faults, stack_faults(process, entry));
    if (faults.empty() && process.missing.empty()) {
      return {};
    }
    const elf::LinkMap on_host = load_on_host(entry);
    if (!would_load(on_host)) {
      return {};
    }
    for (const elf::MissingLibrary& missing : process.missing) {
      if (auto fault = missing_fault(missing.name, on_host, entry)) {
        fault->file = entry_of(process.objects[missing.needed_by]);
        faults.push_back(std::move(*fault));
      }
    }
    for (LoadFault& fault : faults) {
      fault.file = fault.file != nullptr ? fault.file : &entry;  // What a library of the base needs for its sake.
    }
    return faults;
  }

  /// A program gets the stack that it asks for as it starts. A file that this machine refuses too is not in use.
  [[nodiscard]] std::vector<LoadFault> stack_faults(const elf::LinkMap& process, const Entry& entry) const {
    if (!image_refuses_stacks_ || !elf::is_library_name(entry.path) ||
        std::ranges::any_of(image_.at_start().objects, wants_executable_stack) ||
        (entry.is_on_disk() &&
         refuses_executable_stacks(interpreter_.target, environment_variable("GLIBC_TUNABLES").value_or("")))) {
      return {};
    }
    std::vector<LoadFault> faults;
    for (const elf::LoadedObject& object : process.objects) {
      if (wants_executable_stack(object)) {
        faults.push_back({.kind = LoadFault::Kind::executable_stack, .file = entry_of(object)});
      }
    }
    return faults;
  }

  [[nodiscard]] std::optional<LoadFault> missing_fault(const std::string& name, const elf::LinkMap& on_host,
                                                       const Entry& entry) const {
    if (elf::is_gpu_driver(name)) {
      return std::nullopt;
    }
    const elf::LoadedObject* found = on_host.find(name);
    if (found == nullptr) {
      const bool is_wheels_own_need = !entry.is_on_disk();
      const bool is_lacking = (is_wheels_own_need || lost_.contains(name)) && !venv_names_.contains(name);
      return is_lacking ? std::optional(LoadFault{.library = name}) : std::nullopt;
    }
    if (!venv_names_.contains(name_of(name))) {
      return LoadFault{.library = name, .host_path = found->real_path};
    }
    const bool by_fixed_path = found->found_by == elf::FoundBy::rpath || found->found_by == elf::FoundBy::own_path;
    if (by_fixed_path && ships(*found)) {
      return LoadFault{.kind = LoadFault::Kind::host_rpath, .library = name, .host_path = found->real_path};
    }
    // A package may have loaded its copy beforehand, but that does not answer to a path.
    return contains(name, "/") ? std::optional(LoadFault{.library = name, .host_path = found->real_path})
                               : std::nullopt;
  }

  std::vector<LoadFault> version_faults(const elf::LinkMap& process) {
    std::vector<LoadFault> faults;
    for (const elf::LoadedObject& object : process.objects) {
      for (const auto& [name, needed] : object.elf->versions_needed) {
        const elf::LoadedObject* library = process.find(name);
        if (library == nullptr || elf::is_gpu_driver(name)) {
          continue;
        }
        const auto [place, is_new] = lacking_.try_emplace({&needed, library->elf});
        if (is_new) {
          place->second = elf::lacking_versions(needed, *library->elf);
        }
        for (const std::string& version : place->second) {
          faults.push_back({.kind = LoadFault::Kind::symbol_version,
                            .file = entry_of(object),
                            .library = name,
                            .version_needed = version,
                            .version_given = elf::newest_version(*library->elf, elf::version_family(version))});
        }
      }
    }
    return faults;
  }

  /// An entry from a wheel is judged by the installed file at its path. With none this is empty, and excuses nothing.
  elf::LinkMap load_on_host(const Entry& entry) {
    if (!host_) {
      host_.emplace(host_files_, search_path_of_host(host_files_, interpreter_), interpreter_.executable);
    }
    const std::string path = installed_path_of(entry, venv_);
    return entry.is_on_disk() || stat_path(path) ? host_->load(path) : elf::LinkMap{};
  }

  /// Any library of the venv counts as present, since packages load theirs before the extensions that need them.
  bool would_load(const elf::LinkMap& process) {
    const auto is_in_venv = [&](const elf::MissingLibrary& missing) {
      return venv_names_.contains(missing.name) || lost_.contains(missing.name);
    };
    return std::ranges::all_of(process.missing, is_in_venv) && version_faults(process).empty();
  }

  [[nodiscard]] bool ships(const elf::LoadedObject& on_host) const {
    return host_paths_.contains(on_host.real_path) || host_paths_.contains(on_host.path);
  }

  [[nodiscard]] const Entry* entry_of(const elf::LoadedObject& object) const {
    const contents::ContentsView::Binary* binary = value_at(image_files_.binaries(), object.real_path);
    return binary != nullptr ? binary->entry : nullptr;
  }

  const scanner::Environment& venv_;
  const LostLibraries& lost_;
  const scanner::Interpreter& interpreter_;
  bool other_c_library_;
  bool image_refuses_stacks_;
  elf::LibraryView base_files_;
  elf::HostView host_files_;
  contents::ContentsView image_files_;
  RunningPython image_;
  std::optional<RunningPython> host_;
  std::unordered_set<std::string_view> venv_names_;
  std::unordered_set<std::string> host_paths_;
  std::unordered_set<std::string_view> loaded_by_name_;  ///< Empty unless the workers have reported.
  std::map<std::pair<const std::vector<std::string>*, const elf::ElfFacts*>, std::vector<std::string>> lacking_;
};

}  // namespace

std::string installed_path_of(const Entry& entry, const scanner::Environment& venv) {
  return entry.is_on_disk() ? entry.host_path() : venv.host_path(contents::without_prefix(entry.path));
}

bool has_other_c_library(const base::BaseFacts& base, const pyspec::Target& venv) {
  const elf::ElfFacts* python = base.python ? value_at(base.libraries.files, base.python->executable) : nullptr;
  if (python == nullptr || python->interpreter.empty()) {
    return false;
  }
  return contains(python->interpreter, "ld-musl") == venv.glibc.has_value();
}

std::vector<LoadFault> find_load_faults(const std::vector<contents::Bundle>& bundles, const base::Base& base,
                                        const scanner::Environment& venv, const LostLibraries& lost,
                                        const scanner::Interpreter& interpreter, Workspace& workspace) {
  return LoadTrial(bundles, base, venv, lost, interpreter, workspace).run();
}

}  // namespace cswbuild::check
