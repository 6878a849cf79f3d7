#include "pipeline/inheritance.h"

#include <fmt/core.h>

#include "check/files.h"
#include "contents/scaffolding.h"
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

void require_known(const Names& asked, const Selection& venv) {
  std::vector<std::string_view> known{"all", "needed"};
  for (const scanner::OutsidePackage& package : venv.outside) {
    known.push_back(package.name);
  }
  for (const std::string& name : asked) {
    if (std::ranges::count(known, name) == 0 && !has_package(venv.environment.distributions, name) &&
        !has_package(venv.exclusions, name)) {
      const auto meant = nearest(name, known);
      throw Error(Failure::usage, fmt::format("`--inherit`: the venv's Python sees no package `{}`", name),
                  meant ? fmt::format("did you mean `{}`?", *meant)
                        : "load the module that has it; `cswbuild scan` lists what Python sees");
    }
  }
}

/// Those that are asked for, and all that they require, wherever that is.
Names follow_requirements(const Names& asked, const Selection& venv, const pyspec::Target& target) {
  pyspec::RequirementLines visible;
  Names reached = asked;
  for (const scanner::OutsidePackage& package : venv.outside) {
    visible.emplace(package.name, &package.requirements);
    if (asked.contains("all")) {
      reached.insert(package.name);
    }
  }
  for (const scanner::Distribution& distribution : venv.environment.distributions) {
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

/// The base's copy of a package can stand in for one that is as it was installed.
Names without_those_of_the_base(const Names& reached, const base::BaseFacts& base, const Selection& venv,
                                Workspace& workspace) {
  Names chosen;
  scanner::OutsidePackages in_base;
  for (const scanner::OutsidePackage& package : venv.outside) {
    if (!reached.contains(package.name)) {
      continue;
    }
    if (package.hides_own || !base_has(base, package)) {
      chosen.insert(package.name);
    } else {
      in_base.push_back(package);
    }
  }
  chosen.merge(scanner::find_changed_by_hand(in_base, venv.environment.python, workspace.memo, workspace.jobs));
  return chosen;
}

/// `chosen` loses those that cannot ship.
Findings graft_chosen(Names& chosen, Selection& venv, Workspace& workspace) {
  scanner::Environment& environment = venv.environment;
  Findings findings;
  auto cuttings =
      scanner::take_cuttings(venv.outside, chosen, environment.python, workspace.memo, workspace.jobs, findings);
  std::erase_if(chosen, [&](const std::string& name) {
    return std::ranges::none_of(cuttings,
                                [&](const auto& each) { return has_package(each.source.distributions, name); });
  });
  std::vector<std::string> hidden;
  for (const scanner::OutsidePackage& package : venv.outside) {
    if (package.hides_own && chosen.contains(package.name)) {
      hidden.push_back(package.name);
    }
  }
  contents::exclude_distributions(environment, hidden);
  for (scanner::Cutting& cutting : cuttings) {
    append(findings, check::check_missing_modules(cutting.source));
    scanner::graft(environment, std::move(cutting));
  }
  return findings;
}

}  // namespace

bool base_has(const base::BaseFacts& base, const scanner::OutsidePackage& package) {
  const auto found = std::ranges::find(base.distributions, package.name, &base::BaseDistribution::name);
  return found != base.distributions.end() && found->version == package.version;
}

void exclude_outside(const std::vector<std::string>& excluded, Selection& venv) {
  std::erase_if(venv.outside, [&](const scanner::OutsidePackage& package) {
    const bool is_excluded = std::ranges::count(excluded, package.name) > 0;
    if (is_excluded && !has_package(venv.exclusions, package.name)) {
      venv.exclusions.push_back({package.name, package.version});
    }
    return is_excluded || package.name == contents::own_distribution;
  });
}

void inherit(const BuildRequest& request, const scanner::Interpreter& interpreter, const base::BaseFacts& base,
             Selection& venv, Workspace& workspace) {
  scanner::Environment& environment = venv.environment;
  venv.outside = scanner::find_outside_packages(environment, interpreter.system_site_folders, workspace.memo);
  exclude_outside(request.excluded, venv);
  if (!request.inherited.empty()) {
    require_known(request.inherited, venv);
    const Names reached = follow_requirements(request.inherited, venv, interpreter.target);
    Names chosen = without_those_of_the_base(reached, base, venv, workspace);
    Findings findings = graft_chosen(chosen, venv, workspace);
    append(findings, check::set_aside_unreadable_files(environment, workspace.memo, workspace.jobs));
    append(venv.exclusions, contents::exclude_distributions(environment, request.excluded));
    findings.push_back(
        {.code = Code::inherited,
         .message = fmt::format("`--inherit` ships {}",
                                chosen.empty() ? "nothing" : quoted_list({chosen.begin(), chosen.end()}, 12)),
         .hint = "`cswbuild scan` says where each is"});
    append(environment.findings, std::move(findings));
    std::erase_if(venv.outside, [&](const scanner::OutsidePackage& package) { return chosen.contains(package.name); });
  }
}

}  // namespace cswbuild::pipeline
