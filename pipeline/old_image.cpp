#include "pipeline/old_image.h"

#include <fmt/format.h>

#include "contents/select.h"
#include "explain/difference.h"
#include "imagebuild/take_inventory.h"
#include "pipeline/image_summary.h"
#include "pipeline/inputs.h"
#include "registry/open.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

bool starts_sidecars(std::string_view package) { return package == "cerebras-pytorch" || package == "torch"; }

Finding describe_drift(const std::vector<explain::Change>& changes, const std::string& image, const fs::path& venv) {
  constexpr std::size_t most_named = 5;
  std::vector<std::string> named;
  std::ranges::transform(std::span(changes).first(std::min(changes.size(), most_named)), std::back_inserter(named),
                         explain::change_in_words);
  return {.code = Code::venv_differs,
          .message = fmt::format(
              "the workers get the image's packages, and the venv has changed since: {}{}", fmt::join(named, ", "),
              changes.size() > most_named ? fmt::format(" and {} more", changes.size() - most_named) : ""),
          .hint = fmt::format("`cswbuild diff {} {}` lists every change", image, venv.native())};
}

/// Keeps the changes that `--cpu-only` made from counting as changes of the venv. It rewrote the package's RECORD,
/// and the image has no hash of the originals of the files that it replaced.
void overlook_slimming(const imagebuild::InventoryPackage& shipped, imagebuild::InventoryPackage& installed) {
  if (installed.files == shipped.files) {
    installed.hash.clear();
  }
  const auto is_replaced = [&](const auto& edit) {
    return std::ranges::any_of(shipped.cpu_only,
                               [&](const auto& replaced) { return replaced.first.ends_with("/" + edit.first); });
  };
  std::erase_if(installed.modified, is_replaced);
  std::ranges::copy_if(shipped.modified, std::inserter(installed.modified, installed.modified.end()), is_replaced);
}

/// The inventory that a build of the venv would have, with no option.
imagebuild::Inventory plain_inventory(const scanner::Environment& environment, const pyspec::Target& target,
                                      const contents::AllowedSecrets& allowed, Workspace& workspace) {
  contents::Contents contents = contents::select_contents(environment, base::python_or_placeholder({}, target.python),
                                                          workspace.memo, workspace.jobs, {}, allowed);
  const imagebuild::Draft draft{.bundles = std::move(contents.bundles), .withheld = std::move(contents.withheld)};
  return imagebuild::take_inventory(draft, environment, target, workspace);
}

/// An image's base, additions, inherited packages and `--cpu-only` are no changes of the venv.
imagebuild::Inventory with_options_of(const imagebuild::Inventory& image, imagebuild::Inventory venv) {
  venv.base = image.base;
  venv.additions = image.additions;
  venv.cpu_only = image.cpu_only;
  for (const std::string& dropped : image.cpu_only.value_or(std::vector<std::string>())) {
    venv.packages.erase(dropped);
  }
  for (const auto& [name, package] : image.packages) {
    if (!package.inherited_from.empty()) {
      venv.packages.emplace(name, package);
    } else if (image.cpu_only && venv.packages.contains(name)) {
      overlook_slimming(package, venv.packages.at(name));
    }
  }
  return venv;
}

}  // namespace

Findings find_missing_sidecar_packages(const contents::Exclusions& left_out, const base::BaseFacts& base) {
  Findings findings;
  for (const auto& [name, version, libraries] : left_out) {
    if (starts_sidecars(name) && std::ranges::count(base.distributions, name, &base::BaseDistribution::name) == 0) {
      findings.push_back({.code = Code::missing_sidecar_package,
                          .package = name,
                          .message = "the venv has it and the workers would not, but their programs start from it",
                          .hint = "do not exclude it, or use a base or an `--image` that has it"});
    }
  }
  return findings;
}

OldImage examine_old_image(const Endpoint& place, const BuildRequest& request, Session& session) {
  const ImageSummary summary = read_summary(place);
  const imagebuild::Inventory inventory = summary.inventory.value_or(imagebuild::Inventory());

  OldImage old{select_own_packages(scan_venv(request.venv, session.workspace, session.observer), request.excluded,
                                   session.workspace)};
  const scanner::Environment& environment = *old.venv.environment;
  const scanner::Interpreter interpreter = scanner::probe_interpreter(environment, session.workspace.memo);

  for (const auto& [name, package] : inventory.packages) {
    old.packages.push_back(name);
  }
  contents::Exclusions lacking = old.venv.exclusions;
  for (const scanner::Distribution& distribution : environment.distributions) {
    lacking.push_back({distribution.name, distribution.metadata.version});
  }
  std::erase_if(
      lacking, [&](const auto& each) { return !starts_sidecars(each.name) || inventory.packages.contains(each.name); });
  if (!lacking.empty() && (summary.image || summary.inventory)) {
    session.observer.begin("reading the image");
    const bool has_base = summary.image && inventory.base != "host";
    old.findings = find_missing_sidecar_packages(
        lacking, has_base ? inspect_image(*summary.image, interpreter, session.workspace).facts : base::BaseFacts());
  }
  if (const auto doubt = doubt_summary(summary, place.location.text())) {
    old.findings.push_back(*doubt);
  }
  if (summary.inventory) {
    session.observer.begin("comparing the venv with the image");
    try {
      const auto now = with_options_of(
          inventory, plain_inventory(environment, interpreter.target, request.allowed_secrets, session.workspace));
      if (const auto changes = explain::compare_inventories(inventory, now); !changes.empty()) {
        old.findings.push_back(describe_drift(changes, place.location.text(), request.venv.path));
      }
    } catch (const Error& error) {
      if (error.code() != Code::file_changed) {  // The job takes nothing from the venv, so an edit does not stop it.
        throw;
      }
    }
  }
  return old;
}

}  // namespace cswbuild::pipeline
