#include "pipeline/selection.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/files.h"
#include "contents/scaffolding.h"
#include "pipeline/inheritance.h"
#include "support/text/spelling.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

/// Makes a selection step by step. It copies the scan only when a step first has something to leave out or to add.
class Selector {
 public:
  explicit Selector(SharedEnvironment scan) : scan_(std::move(scan)) {}

  [[nodiscard]] const scanner::Environment& environment() const { return derived_ ? *derived_ : *scan_; }
  [[nodiscard]] const Selection& selection() const { return selection_; }

  void exclude(const std::vector<std::string>& names) { append(selection_.exclusions, drop(names)); }

  /// Removes these packages and returns those that were there. Unlike `exclude`, it does not list them as exclusions.
  contents::Exclusions drop(const std::vector<std::string>& names) {
    contents::Exclusions found = contents::find_exclusions(environment(), names);
    if (!found.empty()) {
      derived_ = contents::without_distributions(take_environment(), names);
    }
    return found;
  }

  void drop_unreadable_files(Workspace& workspace) {
    check::UnreadableFiles unreadable = check::check_readable(environment(), workspace.memo, workspace.jobs);
    if (!unreadable.marked.empty()) {
      derived_ = contents::without_files(take_environment(), unreadable.marked);
    }
    report(std::move(unreadable.findings));
  }

  void find_outside(const std::vector<fs::path>& system_site_folders, const std::vector<std::string>& excluded,
                    Memo& memo) {
    for (scanner::OutsidePackage& package : scanner::find_outside_packages(environment(), system_site_folders, memo)) {
      const bool is_excluded = std::ranges::count(excluded, package.name) > 0;
      if (is_excluded && std::ranges::count(selection_.exclusions, package.name, &contents::Exclusion::name) == 0) {
        selection_.exclusions.push_back({package.name, package.version});
      } else if (!is_excluded && package.name != contents::own_distribution) {
        selection_.outside.push_back(std::move(package));
      }
    }
  }

  /// Adds the `chosen` outside packages, and returns their names. One that has no list of its files is left out.
  std::vector<std::string> inherit(const std::set<std::string>& chosen, scanner::OutsideScans& scans) {
    std::vector<std::string> taken;
    for (scanner::OutsidePart& part : scanner::select_outside(selection_.outside, chosen, scans)) {
      std::vector<std::string> names;
      for (const scanner::Distribution& distribution : part.source.distributions) {
        if (chosen.contains(distribution.name)) {
          names.push_back(distribution.name);
        }
      }
      const std::vector<std::string> hidden = hidden_by(names);
      drop(hidden);
      std::erase_if(selection_.findings,
                    [&](const Finding& each) { return std::ranges::count(hidden, each.package) > 0; });
      report(std::move(part.findings));
      report(check::check_missing_modules(part.source));
      derived_ = scanner::with_graft(take_environment(), std::move(part));
      append(taken, std::move(names));
    }
    std::erase_if(selection_.outside, [&](const auto& package) { return std::ranges::count(taken, package.name) > 0; });
    std::ranges::sort(taken);
    return taken;
  }

  void find_gpu_compilers(bool drops_them) {
    selection_.gpu_compilers = contents::find_gpu_compilers(environment());
    if (drops_them && !selection_.gpu_compilers.names.empty()) {
      derived_ = contents::without_gpu_compilers(take_environment(), selection_.gpu_compilers);
    }
  }

  void report(Findings findings) { append(selection_.findings, std::move(findings)); }

  Selection finish() && {
    selection_.environment = derived_ ? std::make_shared<const scanner::Environment>(*std::move(derived_)) : scan_;
    return std::move(selection_);
  }

 private:
  scanner::Environment take_environment() { return derived_ ? *std::move(derived_) : scanner::Environment(*scan_); }

  /// The venv's own packages that Python never imports, because it finds these outside ones first.
  [[nodiscard]] std::vector<std::string> hidden_by(std::vector<std::string> names) const {
    std::erase_if(names, [&](const std::string& name) {
      return std::ranges::none_of(selection_.outside,
                                  [&](const auto& package) { return package.name == name && package.hides_own; });
    });
    return names;
  }

  SharedEnvironment scan_;
  std::optional<scanner::Environment> derived_;
  Selection selection_;
};

Selector own_packages(const SharedEnvironment& scan, const std::vector<std::string>& excluded, Workspace& workspace) {
  Selector selector(scan);
  selector.exclude(excluded);
  selector.report(check::check_installation(selector.environment()));
  selector.drop_unreadable_files(workspace);
  return selector;
}

}  // namespace

scanner::Environment scan_whole_venv(const VenvRequest& request, Workspace& workspace, Observer& observer) {
  if (request.was_guessed) {
    observer.say(fmt::format("no venv is named or active, so `{}` is used", request.path.native()));
  }
  observer.begin("scanning the venv");
  return attributed_to(request.source, [&] { return scanner::scan(request.path, workspace.memo, request.jobs); });
}

SharedEnvironment scan_venv(const VenvRequest& request, Workspace& workspace, Observer& observer) {
  return std::make_shared<const scanner::Environment>(contents::without_distributions(
      scan_whole_venv(request, workspace, observer), {std::string(contents::own_distribution)}));
}

Selection select_own_packages(const SharedEnvironment& scan, const std::vector<std::string>& excluded,
                              Workspace& workspace) {
  return own_packages(scan, excluded, workspace).finish();
}

Selection select_packages(PackageSources& sources, const PackageChoices& choices, Workspace& workspace) {
  Selector selector = own_packages(sources.scan, choices.excluded, workspace);
  selector.find_outside(sources.interpreter.system_site_folders, choices.excluded, workspace.memo);
  if (!choices.inherited.empty()) {
    const VisiblePackages visible{selector.environment(), selector.selection().outside,
                                  selector.selection().exclusions};
    const auto chosen = choose_inherited(choices.inherited, visible, sources.interpreter.target, sources.base,
                                         sources.outside_scans, workspace.memo);
    const std::vector<std::string> taken = selector.inherit(chosen, sources.outside_scans);
    if (!taken.empty()) {
      selector.drop_unreadable_files(workspace);
      selector.exclude(choices.excluded);  // An inherited conda package may have brought an excluded one along.
    }
    selector.report({{.code = Code::inherited,
                      .message = fmt::format("`--inherit` ships {}", taken.empty() ? "nothing" : quoted_list(taken)),
                      .hint = "`cswbuild scan` says where each is"}});
  }
  selector.find_gpu_compilers(choices.drops_gpu_compilers);
  return std::move(selector).finish();
}

Selection select_for_listing(const SharedEnvironment& scan, const std::vector<std::string>& excluded,
                             const std::vector<fs::path>& system_site_folders, Memo& memo) {
  Selector selector(scan);
  selector.exclude(excluded);
  selector.find_outside(system_site_folders, excluded, memo);
  selector.report(selector.environment().findings);
  return std::move(selector).finish();
}

Findings find_unknown_exclusions(const std::vector<std::string>& excluded, const Selection& selection) {
  std::vector<std::string_view> installed;
  std::ranges::transform(selection.environment->distributions, std::back_inserter(installed),
                         &scanner::Distribution::name);
  Findings findings;
  for (const std::string& name : excluded) {
    if (std::ranges::count(selection.exclusions, name, &contents::Exclusion::name) == 0 &&
        name != contents::own_distribution) {
      const auto meant = nearest(name, installed);
      findings.push_back({.code = Code::unknown_exclusion,
                          .message = fmt::format("`{}` is excluded, but is not in the venv", name),
                          .hint = meant ? fmt::format("did you mean `{}`?", *meant) : "`cswbuild scan` lists what is"});
    }
  }
  return findings;
}

}  // namespace cswbuild::pipeline
