#include "pipeline/inheritance.h"

#include <fmt/core.h>

#include "pyspec/requirement.h"
#include "scanner/graft.h"
#include "support/text/spelling.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

using Names = std::set<std::string>;

bool has_package(const auto& packages, const std::string& name) {
  return std::ranges::any_of(packages, [&](const auto& package) { return package.name == name; });
}

void require_known(const Names& asked, const VisiblePackages& packages) {
  std::vector<std::string_view> known{"all", "needed"};
  for (const scanner::OutsidePackage& package : packages.outside) {
    known.push_back(package.name);
  }
  for (const std::string& name : asked) {
    if (std::ranges::count(known, name) == 0 && !has_package(packages.own.distributions, name) &&
        !has_package(packages.excluded, name)) {
      const auto meant = nearest(name, known);
      throw Error(Failure::usage, fmt::format("`--inherit`: the venv's Python sees no package `{}`", name),
                  meant ? fmt::format("did you mean `{}`?", *meant)
                        : "load the module that has it; `cswbuild scan` lists what Python sees");
    }
  }
}

/// Those that are asked for, and all that they require, wherever that is.
Names follow_requirements(const Names& asked, const VisiblePackages& packages, const pyspec::Target& target) {
  pyspec::RequirementLines visible;
  Names reached = asked;
  for (const scanner::OutsidePackage& package : packages.outside) {
    visible.emplace(package.name, &package.requirements);
    if (asked.contains("all")) {
      reached.insert(package.name);
    }
  }
  for (const scanner::Distribution& distribution : packages.own.distributions) {
    if (distribution.is_python()) {
      visible.emplace(distribution.name, &distribution.metadata.requires_dist);
      if (asked.contains("needed")) {
        reached.insert(distribution.name);
      }
    }
  }
  std::erase_if(reached, [&](const std::string& name) { return !visible.contains(name); });
  pyspec::walk_requirements({reached.begin(), reached.end()}, visible, target,
                            [&](auto& /*demand*/, auto& /*line*/, auto& requirement) {
                              if (requirement) {
                                reached.insert(requirement->name);
                              }
                            });
  return reached;
}

}  // namespace

bool base_has(const base::BaseFacts& base, const scanner::OutsidePackage& package) {
  const auto found = std::ranges::find(base.distributions, package.name, &base::BaseDistribution::name);
  return found != base.distributions.end() && found->version == package.version;
}

std::set<std::string> choose_inherited(const Names& asked, const VisiblePackages& packages,
                                       const pyspec::Target& target, const base::BaseFacts& base,
                                       scanner::OutsideScans& scans, Memo& memo) {
  require_known(asked, packages);
  const Names reached = follow_requirements(asked, packages, target);
  Names chosen;
  scanner::OutsidePackages in_base;
  for (const scanner::OutsidePackage& package : packages.outside) {
    if (!reached.contains(package.name)) {
      continue;
    }
    if (package.hides_own || !base_has(base, package)) {
      chosen.insert(package.name);
    } else {
      in_base.push_back(package);
    }
  }
  chosen.merge(scanner::find_changed_by_hand(in_base, scans, memo));
  return chosen;
}

}  // namespace cswbuild::pipeline
