#include "contents/wheels/choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "contents/scaffolding.h"
#include "contents/wheels/listing.h"
#include "elf/elf.h"
#include "pyspec/tags.h"
#include "resolver/wheel_choice.h"
#include "support/fs/path.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::contents {
namespace {

std::vector<bool> find_shared_files(const scanner::Environment& environment) {
  std::vector<bool> is_owned(environment.files.size());
  std::vector<bool> is_shared(environment.files.size());
  for (const scanner::Distribution& distribution : environment.distributions) {
    for (const scanner::OwnedFile& owned : distribution.files) {
      is_shared[owned.index] = is_owned[owned.index];
      is_owned[owned.index] = true;
    }
  }
  return is_shared;
}

bool has_installed_tags(std::string_view file_name, const scanner::Distribution& installed) {
  std::set<std::string> tags;
  for (const std::string& tag_set : installed.tags) {
    const std::vector<std::string> expanded = pyspec::expand_tags(tag_set);
    tags.insert(expanded.begin(), expanded.end());
  }
  const auto name = pyspec::WheelName::parse(file_name);
  return name && tags == std::set(name->tags.begin(), name->tags.end());
}

/// What became of one distribution.
struct WheelAttempt {
  std::optional<WheelInstall> install;
  std::string obstacle;            ///< Why there is no install.
  std::vector<std::string> edits;  ///< What the wheel would undo.
};

class WheelChooser {
 public:
  WheelChooser(const scanner::Environment& environment, const pyspec::Target& target, const WheelSupply& supply,
               Workspace& workspace)
      : environment_(environment),
        target_(target),
        supply_(supply),
        memo_(workspace.memo),
        edits_(scanner::find_edits(environment, workspace.memo, workspace.jobs)),
        is_shared_(find_shared_files(environment)) {}

  [[nodiscard]] const resolver::PublishedFiles& published(const scanner::Distribution& installed) const {
    static const resolver::PublishedFiles none;
    const auto found = supply_.resolution.packages.find(installed.name);
    return found != supply_.resolution.packages.end() ? found->second.files : none;
  }

  /// The files that were changed or deleted since the install.
  [[nodiscard]] std::vector<std::string> edits_of(const scanner::Distribution& installed) const {
    std::vector<std::string> paths;
    for (const scanner::Edits* edits : {&edits_, &supply_.verified_edits}) {
      if (const auto found = edits->find(installed.name); found != edits->end()) {
        append(paths, found->second);
      }
    }
    std::ranges::remove_copy_if(installed.missing, std::back_inserter(paths), scanner::is_cached_bytecode);
    return paths;
  }

  [[nodiscard]] WheelAttempt attempt(const scanner::Distribution& installed,
                                     const resolver::PublishedFiles& candidates) const {
    const resolver::PublishedFile* wheel = resolver::best_wheel(candidates, target_, installed.tags);
    if (wheel == nullptr || !installed.info_path.ends_with(".dist-info")) {
      return {.obstacle = why_no_wheel(installed)};
    }
    WheelInstall install =
        install_wheel(wheel->name, list_wheel(*wheel, supply_.fetch, memo_), environment_, installed, is_shared_);
    if (const auto taken = paths_of_others(install, installed); !taken.empty()) {
      return {.obstacle = fmt::format("`{}` would overwrite {}", wheel->name, quoted_list(taken))};
    }
    std::vector<std::string> edits = edits_of(installed);
    append(edits, edits_behind_record(install, installed));
    std::ranges::sort(edits);
    edits.erase(std::ranges::unique(edits).begin(), edits.end());
    return {.install = std::move(install), .edits = std::move(edits)};
  }

 private:
  [[nodiscard]] std::string why_no_wheel(const scanner::Distribution& installed) const {
    if (installed.direct_url) {
      return installed.editable() ? "it is editable" : "it was installed from a URL or a path";
    }
    if (!installed.info_path.ends_with(".dist-info")) {
      return "it has no RECORD that would show an edit";
    }
    const std::string& version = installed.metadata.version;
    return published(installed).empty() ? fmt::format("no wheel of version {} was found", version)
                                        : fmt::format("no published wheel of version {} fits the base", version);
  }

  [[nodiscard]] std::vector<std::string> paths_of_others(const WheelInstall& install,
                                                         const scanner::Distribution& installed) const {
    std::vector<std::string> paths;
    for (const auto& [path, placed] : install.files) {
      const TreeFile* file = find_file(environment_.files, path);
      if (file != nullptr && !is_host_scaffolding(environment_, path) &&
          (is_shared_[environment_.index_of(*file)] ||
           !std::ranges::binary_search(installed.files, environment_.index_of(*file), {},
                                       &scanner::OwnedFile::index))) {
        paths.push_back(path);
      }
    }
    return paths;
  }

  /// Where RECORD was changed along with a file, only the wheel that was installed shows the edit. Two builds with
  /// the same tags may still differ in their metadata and compiled code, and Linux distributions patch the seeds.
  [[nodiscard]] std::vector<std::string> edits_behind_record(const WheelInstall& install,
                                                             const scanner::Distribution& installed) const {
    std::vector<std::string> paths;
    if (is_seed_package(installed.name) || !has_installed_tags(install.file_name, installed)) {
      return paths;
    }
    for (const scanner::OwnedFile& owned : installed.files) {
      const TreeFile& file = environment_.files[owned.index];
      const auto placed = install.files.find(file.path);
      if (placed == install.files.end() || placed->second.text || file.stat.kind != FileKind::regular ||
          elf::is_library_name(file.path) || relative_to(file.path, installed.info_path)) {
        continue;
      }
      const auto hash = pyspec::recorded_sha256(placed->second.row);
      if (hash && *hash != memo_.sha256_of(environment_.entry(file))) {
        paths.push_back(owned.row.path);
      }
    }
    return paths;
  }

  const scanner::Environment& environment_;
  const pyspec::Target& target_;
  const WheelSupply& supply_;
  Memo& memo_;
  scanner::Edits edits_;
  std::vector<bool> is_shared_;
};

const Finding* first_error_of(std::string_view package, const Findings& faults) {
  const auto found = std::ranges::find_if(
      faults, [&](const Finding& fault) { return fault.level == Level::error && fault.package == package; });
  return found != faults.end() ? &*found : nullptr;
}

Finding not_swapped(const std::string& package, std::string_view cause, std::string hint) {
  return {.code = Code::not_swapped,
          .package = package,
          .message = fmt::format("no published wheel takes the place of `{}`: {}", package, cause),
          .hint = std::move(hint)};
}

void try_swap(const scanner::Distribution& installed, const WheelChooser& chooser, WheelChoice& choice) {
  resolver::PublishedFiles others = chooser.published(installed);
  if (others.empty()) {
    return;
  }
  std::erase_if(others, [&](const resolver::PublishedFile& file) { return has_installed_tags(file.name, installed); });
  if (const auto edits = chooser.edits_of(installed); !edits.empty()) {
    choice.findings.push_back(not_swapped(installed.name, "that would undo the edits to " + quoted_list(edits),
                                          "install a build that fits the base, and edit that one"));
    return;
  }
  try {
    if (WheelAttempt attempt = chooser.attempt(installed, others); attempt.install) {
      choice.installs[installed.name] = std::move(*attempt.install);
    } else {
      choice.findings.push_back(not_swapped(installed.name, attempt.obstacle, "follow the hint of its error"));
    }
  } catch (const Error& error) {
    choice.findings.push_back(not_swapped(installed.name, error.what(), error.hint()));
  }
}

}  // namespace

WheelChoice choose_all_wheels(const scanner::Environment& environment, const pyspec::Target& target,
                              const WheelSupply& supply, Workspace& workspace) {
  const WheelChooser chooser(environment, target, supply, workspace);
  std::vector<WheelAttempt> attempts(environment.distributions.size());
  parallel_for(attempts.size(), workspace.jobs, [&](std::size_t i) {
    attempts[i] = chooser.attempt(environment.distributions[i], chooser.published(environment.distributions[i]));
  });
  WheelChoice choice;
  for (std::size_t i = 0; i < attempts.size(); ++i) {
    const std::string& name = environment.distributions[i].name;
    auto& [install, obstacle, edits] = attempts[i];
    if (environment.distributions[i].conda) {
      continue;
    }
    if (!install) {
      choice.findings.push_back({.code = Code::no_wheel,
                                 .level = supply.require_wheels ? Level::error : Level::warning,
                                 .package = name,
                                 .message = fmt::format("`{}` ships from the venv: {}", name, obstacle),
                                 .hint = "if it should have a wheel, name its index or a `--wheel-cache` that has it"});
      continue;
    }
    if (!edits.empty()) {
      choice.findings.push_back(
          {.code = Code::edits_lost,
           .package = name,
           .message = fmt::format("`{}` would undo the edits to {}", install->file_name, quoted_list(edits)),
           .hint = "keep them with `--source auto`, or drop them with `--allow edits-lost`"});
    }
    choice.installs[name] = std::move(*install);
  }
  return choice;
}

WheelChoice choose_swaps(const Findings& faults, const scanner::Environment& environment, const pyspec::Target& target,
                         const WheelSupply& supply, Workspace& workspace) {
  WheelChoice choice;
  const WheelChooser chooser(environment, target, supply, workspace);
  for (const scanner::Distribution& installed : environment.distributions) {
    if (first_error_of(installed.name, faults) != nullptr) {
      try_swap(installed, chooser, choice);
    }
  }
  return choice;
}

bool undo_failed_swaps(WheelChoice& choice, const Findings& faults) {
  const auto has_failed = [&](const auto& named) { return first_error_of(named.first, faults) != nullptr; };
  for (const auto& [name, install] : choice.installs) {
    if (const Finding* fault = first_error_of(name, faults)) {
      const auto cause = fmt::format("in `{}`, {}", install.file_name, fault->message);
      choice.findings.push_back(not_swapped(name, cause, fault->hint));
    }
  }
  return std::erase_if(choice.installs, has_failed) > 0;
}

Findings describe_swaps(const WheelInstalls& installs, const Findings& faults) {
  Findings findings;
  for (const auto& [name, install] : installs) {
    findings.push_back({.code = Code::wheel_swapped,
                        .package = name,
                        .message = fmt::format("`{}` ships in place of the installed build, in which {}",
                                               install.file_name, first_error_of(name, faults)->message),
                        .hint = "install that wheel to run here just what the workers run, or pass `--source venv`"});
  }
  return findings;
}

}  // namespace cswbuild::contents
