#include "check/libraries.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/unknown.h"
#include "check/base_python.h"
#include "check/load_faults.h"
#include "contents/entries.h"
#include "elf/symbol_versions.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::check {
namespace {

/// The faults that one finding tells of.
struct FaultGroup {
  const LoadFault* worst = nullptr;
  std::set<const Entry*> files;
};

bool lists_host_file(const scanner::Environment& environment, const scanner::Distribution& distribution,
                     std::string_view host_path) {
  const auto path = environment.path_of(host_path);
  return path && std::ranges::any_of(distribution.files, [&](const scanner::OwnedFile& file) {
           return environment.files[file.index].path == *path;
         });
}

std::string package_of_entry(const Entry& entry, const std::vector<contents::Bundle>& bundles,
                             const scanner::Environment& environment) {
  const auto bundle = std::ranges::find_if(bundles, [&](const contents::Bundle& candidate) {
    return contents::find_entry(candidate.entries, entry.path) != nullptr;
  });
  if (bundle == bundles.end() || bundle->packages.empty()) {
    return "";
  }
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (bundle->packages.size() > 1 && std::ranges::binary_search(bundle->packages, distribution.name) &&
        lists_host_file(environment, distribution, installed_path_of(entry, environment))) {
      return distribution.name;
    }
  }
  return bundle->packages.front();
}

bool is_inherited(const std::string& package, const scanner::Environment& environment) {
  const auto found = std::ranges::find(environment.distributions, package, &scanner::Distribution::name);
  return found != environment.distributions.end() && found->place != scanner::ImportedFrom::venv;
}

/// Whether the library is of a package that was left out in favour of the base's copy, which loads its own.
bool comes_with_base_package(const LoadFault& fault, const base::BaseFacts& base,
                             const scanner::Environment& environment) {
  return fault.kind == LoadFault::Kind::missing_library &&
         std::ranges::any_of(environment.distributions, [&](const scanner::Distribution& distribution) {
           return std::ranges::binary_search(base.distributions, distribution.name, {},
                                             &base::BaseDistribution::name) &&
                  lists_host_file(environment, distribution, fault.host_path);
         });
}

/// Every conda environment has Tk, which takes X11 from the system. A worker has no screen.
bool only_draws_windows(const LoadFault& fault) {
  const std::string_view name = name_of(fault.file->path);
  return fault.kind == LoadFault::Kind::missing_library && fault.library.starts_with("libX") &&
         (name.starts_with("libtk") || name.starts_with("libtcl") || name.starts_with("wish") ||
          name.starts_with("_tkinter."));
}

/// "`numpy/core/_umath.so` (like 3 other files)".
std::string subject_of_group(const FaultGroup& group) {
  const std::string_view path = group.worst->file->path;
  const auto in_site = split_once(path, contains(path, "/added/root/") ? "/added/root" : "/site-packages/");
  const std::size_t others = group.files.size() - 1;
  return fmt::format("`{}`{}", in_site ? in_site->second : relative_to(path, contents::image_prefix).value_or(path),
                     others > 0 ? fmt::format(" (like {})", count_of(others, "other file")) : "");
}

Finding describe_lacking_version(const LoadFault& fault, const std::string& subject, const base::Base& base) {
  const auto& glibc = base.facts.target.glibc;
  const bool is_glibc = elf::version_family(fault.version_needed) == "GLIBC";
  const std::string install =
      is_glibc && glibc ? fmt::format("install a wheel for `manylinux_{}_{}` or older", glibc->major, glibc->minor)
                        : "install a build for older systems";
  const std::string newer = is_glibc && glibc ? "glibc" : fmt::format("`{}`", fault.library);
  const std::string given =
      fault.version_given.empty() ? "has no such version" : fmt::format("goes up to `{}`", fault.version_given);
  return {.code = Code::symbol_version,
          .message = fmt::format("{} needs `{}` of `{}`, but the {} copy {}", subject, fault.version_needed,
                                 fault.library, base.reported ? "workers'" : "image's", given),
          .hint = base.reported
                      ? install + ", or set a registry, so that jobs get an image"
                      : fmt::format("{}, choose a base with a newer {}, or use `--base host`", install, newer)};
}

Finding describe_other_c_library(std::string_view consequence, const pyspec::Target& venv) {
  const std::string_view ours = venv.glibc ? "glibc" : "musl";
  return {.code = Code::base_libc,
          .message = fmt::format("the base image's Python uses {} and the venv's uses {}, so {}",
                                 venv.glibc ? "musl" : "glibc", ours, consequence),
          .hint = fmt::format("choose a base with {}, or use `--base host`", ours)};
}

/// The libraries that go with an excluded package. Where the base has a copy of that, it brings its own.
LostLibraries lost_libraries(const contents::Exclusions& exclusions, const base::BaseFacts& base) {
  LostLibraries lost;
  for (const contents::Exclusion& exclusion : exclusions) {
    if (!std::ranges::binary_search(base.distributions, exclusion.name, {}, &base::BaseDistribution::name)) {
      for (const std::string& library : exclusion.libraries) {
        lost.emplace(library, exclusion.name);
      }
    }
  }
  return lost;
}

std::string missing_library_hint(const LoadFault& fault, const base::Base& base, const LostLibraries& lost) {
  if (const auto package = lost.find(name_of(fault.library)); package != lost.end()) {
    return fmt::format("it comes with `{}`: do not exclude that, or choose a base that has the library",
                       package->second);
  }
  if (!base.image) {
    return "put its folder in `LD_LIBRARY_PATH` for the build, or install a wheel that brings it along";
  }
  return fmt::format(
      "{}choose a base that has it, install a wheel that brings it along, or use `--base host`",
      fault.host_path.empty() ? "" : fmt::format("give `--add-library {}`, ", shell_word(fault.library)));
}

Finding describe_fault_group(const FaultGroup& group, const base::Base& base, const LostLibraries& lost,
                             const pyspec::Target& venv) {
  const LoadFault& fault = *group.worst;
  const std::string subject = subject_of_group(group);
  if (fault.kind == LoadFault::Kind::c_library) {
    return describe_other_c_library(subject + " would not load", venv);
  }
  if (fault.kind == LoadFault::Kind::symbol_version) {
    return describe_lacking_version(fault, subject, base);
  }
  if (fault.kind == LoadFault::Kind::executable_stack) {
    return {.code = Code::executable_stack,
            .message = fmt::format("{} asks for an executable stack, which the {} glibc {} refuses", subject,
                                   base.reported ? "workers'" : "base's", held(base.facts.target.glibc).text()),
            .hint = base.reported ? "install a newer release, or run `patchelf --clear-execstack` on the file"
                                  : "install a newer release, run `patchelf --clear-execstack` on the file, choose a "
                                    "base with glibc 2.40 "
                                    "or older, or use `--base host`"};
  }
  if (fault.kind == LoadFault::Kind::host_rpath) {
    return {.code = Code::absolute_rpath,
            .message = fmt::format("{} finds `{}` by the fixed path `{}`, but the image has that folder elsewhere",
                                   subject, name_of(fault.library), parent_of(fault.host_path)),
            .hint = "link it with an RPATH that starts with `$ORIGIN`, or use `--base host`"};
  }
  return {.code = Code::missing_library,
          .message =
              fmt::format("{} needs `{}`, which the image would lack{}", subject, fault.library,
                          fault.host_path.empty() ? "" : fmt::format("; this machine has it at `{}`", fault.host_path)),
          .hint = missing_library_hint(fault, base, lost)};
}

/// Another import could still load an extension module. Only its package can load any other library.
void excuse_if_unused(const FaultGroup& group, const Exercised& exercised, const scanner::Environment& venv,
                      Finding& finding) {
  const auto was_loaded = [&](const Entry* file) {
    return exercised.binaries.contains(installed_path_of(*file, venv));
  };
  const auto is_plug_in = [](const Entry* file) {
    return name_of(file->path).starts_with("lib") && !contains(file->path, ".cpython-");
  };
  const bool can_be_excused = finding.code == Code::missing_library || finding.code == Code::executable_stack;
  if (can_be_excused && std::ranges::none_of(group.files, was_loaded)) {
    finding.level = std::ranges::all_of(group.files, is_plug_in) ? Level::note : Level::warning;
    finding.message += "; the rehearsal did not load that file";
  }
}

LibraryVerdict judge_libraries(const std::vector<contents::Bundle>& bundles, const base::Base& base,
                               const scanner::Environment& environment, const contents::Exclusions& exclusions,
                               const scanner::Interpreter& interpreter, const Exercised& exercised,
                               Workspace& workspace) {
  const LostLibraries lost = lost_libraries(exclusions, base.facts);
  const std::vector<LoadFault> faults = find_load_faults(bundles, base, environment, lost, interpreter, workspace);
  std::map<std::tuple<std::string, LoadFault::Kind, std::string_view>, FaultGroup> groups;
  for (const LoadFault& fault : faults) {
    if (comes_with_base_package(fault, base.facts, environment) || only_draws_windows(fault)) {
      continue;
    }
    const std::string_view cause =
        fault.version_needed.empty() ? std::string_view(fault.library) : elf::version_family(fault.version_needed);
    FaultGroup& group = groups[{package_of_entry(*fault.file, bundles, environment), fault.kind, cause}];
    group.files.insert(fault.file);
    if (group.worst == nullptr || elf::is_older_version(group.worst->version_needed, fault.version_needed)) {
      group.worst = &fault;
    }
  }
  LibraryVerdict verdict;
  Findings& findings = verdict.findings;
  for (const auto& [key, group] : groups) {
    Finding& finding = findings.emplace_back(describe_fault_group(group, base, lost, interpreter.target));
    finding.package = std::get<std::string>(key);
    if (exercised.packages.contains(finding.package)) {
      excuse_if_unused(group, exercised, environment, finding);
    }
    if (finding.level == Level::error && finding.code == Code::missing_library && !group.worst->host_path.empty()) {
      verdict.wanted.insert(group.worst->library);
    }
    if (!group.worst->host_path.empty()) {
      (is_inherited(finding.package, environment) ? verdict.loaded_by_inherited : verdict.loaded_by_own)
          .insert(group.worst->host_path);
    }
  }
  if (findings.empty() && has_other_c_library(base.facts, interpreter.target)) {
    findings.push_back(describe_other_c_library("only packages of pure Python will work", interpreter.target));
    findings.back().level = Level::warning;
  }
  return verdict;
}

/// What only a report that is in doubt shows, as warnings.
Findings as_doubtful(Findings findings, const Findings& certain, const std::string& doubt) {
  std::erase_if(findings, [&](const Finding& finding) { return std::ranges::count(certain, finding) > 0; });
  for (Finding& finding : findings) {
    finding.level = std::min(finding.level, Level::warning);
    finding.message += "; so the workers once reported, but " + doubt;
  }
  return findings;
}

}  // namespace

LibraryVerdict check_libraries(const std::vector<contents::Bundle>& bundles, const base::Base& base,
                               const scanner::Environment& environment, const contents::Exclusions& exclusions,
                               const scanner::Interpreter& interpreter, const Exercised& exercised,
                               Workspace& workspace) {
  if (!check_base_python(base, interpreter.target).empty()) {
    return {};
  }
  LibraryVerdict verdict = judge_libraries(bundles, base, environment, exclusions, interpreter, exercised, workspace);
  if (!base.reported) {
    return verdict;
  }
  // The first trial has found what a snapshot is to bring. This one shows what the workers will make of it.
  Findings on_workers =
      judge_libraries(bundles, base::as_reported(base), environment, exclusions, interpreter, exercised, workspace)
          .findings;
  if (base.is_reported()) {
    verdict.findings = std::move(on_workers);
  } else {
    append(on_workers, check_reported_python(*base.reported, interpreter.target));
    append(verdict.findings, as_doubtful(std::move(on_workers), verdict.findings, base.reported->doubt));
  }
  return verdict;
}

bool may_rest_on_report(const Finding& finding) {
  return finding.level == Level::error &&
         (finding.code == Code::symbol_version || finding.code == Code::missing_library ||
          finding.code == Code::executable_stack || finding.code == Code::base_python_version);
}

}  // namespace cswbuild::check
