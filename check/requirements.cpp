#include "check/requirements.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include "check/system_site.h"
#include "contents/scaffolding.h"
#include "pyspec/requirement.h"
#include "support/lookup.h"
#include "support/text/text.h"

namespace cswbuild::check {
namespace {

/// A distribution that Python finds, on the user node or in the image.
struct InstalledCopy {
  enum class Place { venv, system, base };

  Place place = Place::venv;
  std::string_view version;
  const std::vector<std::string>* requirements = nullptr;  ///< Known for those in the image.
};

using InstalledCopies = std::map<std::string_view, InstalledCopy>;

/// Follows requirements through the image, from each distribution of the venv.
class RequirementWalk {
 public:
  RequirementWalk(InstalledCopies here, InstalledCopies image, const pyspec::Target& target)
      : here_(std::move(here)), image_(std::move(image)), target_(target) {
    for (const auto& [name, copy] : image_) {
      if (copy.place == InstalledCopy::Place::venv) {
        ask_for(name, {});
      }
    }
    for (; !pending_.empty(); pending_.pop_front()) {
      visit(*pending_.front());
    }
  }

  [[nodiscard]] Finding describe(const contents::Exclusion& exclusion) const {
    const auto* needers = value_at(needers_, exclusion.name);
    const InstalledCopy* stand_in = value_at(image_, exclusion.name);
    return {.code = Code::excluded,
            .package = exclusion.name,
            .message = fmt::format("version {} is left out{}; {}", exclusion.version,
                                   stand_in != nullptr ? fmt::format(", and the base has {}", stand_in->version) : "",
                                   needers != nullptr
                                       ? "needed by " + quoted_list({needers->begin(), needers->end()}, needers->size())
                                       : "no package needs it")};
  }

  Findings take_findings() { return std::move(findings_); }

 private:
  /// A distribution, with one extra or with none.
  using Demand = std::pair<std::string, std::string>;

  void ask_for(std::string_view name, std::string_view extra) {
    if (const auto [demand, is_new] = asked_.emplace(name, extra); is_new) {
      pending_.push_back(&*demand);
    }
  }

  void visit(const Demand& demand) {
    const auto& [owner, extra] = demand;
    for (const std::string& line : *image_.at(owner).requirements) {
      if (!pyspec::may_apply(line, extra) || judged_.contains(&line)) {
        continue;
      }
      const auto requirement = pyspec::Requirement::parse(line);
      if (!requirement) {
        judged_.insert(&line);
        report_malformed(owner, line);
      } else if (requirement->name != contents::own_distribution && requirement->applies(target_, extra)) {
        judged_.insert(&line);
        judge(demand, *requirement);
      }
    }
  }

  void judge(const Demand& demand, const pyspec::Requirement& requirement) {
    const InstalledCopy* shipped = value_at(image_, requirement.name);
    if (shipped == nullptr || shipped->place != InstalledCopy::Place::venv) {
      needers_[requirement.name].insert(demand.first);
    }
    if (shipped != nullptr) {
      ask_for(requirement.name, {});
      for (const std::string& extra : requirement.extras) {
        ask_for(requirement.name, extra);
      }
    }
    if (shipped == nullptr || !requirement.specifier.contains(shipped->version)) {
      report_unmet(demand, requirement, shipped);
    }
  }

  void report_unmet(const Demand& demand, const pyspec::Requirement& requirement, const InstalledCopy* shipped) {
    const auto& [owner, extra] = demand;
    const std::string wanted = requirement.name + requirement.specifier.text();
    const std::string need =
        fmt::format("{} needs `{}`{}", image_.at(owner).place == InstalledCopy::Place::base ? "the base's copy" : "it",
                    wanted, extra.empty() ? "" : fmt::format(" for its extra `{}`", extra));
    const InstalledCopy* local = value_at(here_, requirement.name);
    if (local == nullptr || !requirement.specifier.contains(local->version)) {
      findings_.push_back({.code = Code::broken_requirement,
                           .package = owner,
                           .message = local != nullptr ? fmt::format("{}, but {} is installed", need, local->version)
                                                       : fmt::format("{}, which is not installed", need),
                           .hint = fmt::format("install `{}` if the workers use that part of `{}`", wanted, owner)});
      return;
    }
    const bool is_excluded = local->place == InstalledCopy::Place::venv;
    findings_.push_back(
        {.code = Code::unmet_requirement,
         .package = owner,
         .message = fmt::format("{}; {} is {}, and the base has {}", need, local->version,
                                is_excluded ? "excluded" : "a system site package, which does not ship",
                                shipped != nullptr ? shipped->version : "none"),
         .hint =
             fmt::format("{}, or use a base that has it",
                         is_excluded ? fmt::format("do not exclude `{}`", requirement.name)
                                     : fmt::format("run `pip install --ignore-installed '{}'` in the venv", wanted))});
  }

  /// The line is cut where a URL starts, since that may hold a password.
  void report_malformed(const std::string& owner, std::string_view line) {
    findings_.push_back({.code = Code::invalid_requirement,
                         .package = owner,
                         .message = fmt::format("its requirement `{}` is malformed, and was not checked{}",
                                                trim(line.substr(0, line.find_first_of("@:"))),
                                                pyspec::Requirement::limit_passed_by(line)),
                         .hint = fmt::format("move to a newer release of `{}`", owner)});
  }

  InstalledCopies here_;
  InstalledCopies image_;
  const pyspec::Target& target_;
  std::set<Demand> asked_;
  std::deque<const Demand*> pending_;
  std::set<const std::string*> judged_;
  std::map<std::string, std::set<std::string>> needers_;  ///< Of what does not ship from the venv.
  Findings findings_;
};

Findings describe_system_site(const InstalledCopies& here, const InstalledCopies& image) {
  std::vector<std::string> lost;
  for (const auto& [name, copy] : here) {
    if (copy.place == InstalledCopy::Place::system && !image.contains(name)) {
      lost.emplace_back(name);
    }
  }
  if (lost.empty()) {
    return {};
  }
  return {{.code = Code::system_site_packages,
           .message = fmt::format("the venv sees {} outside it that the image will lack: {}",
                                  count_of(lost.size(), "package"), quoted_list(lost)),
           .hint = "install those that the workers import into the venv, with `pip install --ignore-installed`"}};
}

}  // namespace

Findings check_requirements(const scanner::Environment& environment, const contents::Exclusions& exclusions,
                            const scanner::Interpreter& interpreter, const base::BaseFacts& base, Memo& memo) {
  using Place = InstalledCopy::Place;
  // On each side the first copy of a name hides the others, as on Python's path.
  InstalledCopies image;
  for (const scanner::Distribution& each : environment.distributions) {
    image.emplace(each.name, InstalledCopy{Place::venv, each.metadata.version, &each.metadata.requires_dist});
  }
  InstalledCopies here = image;
  for (const base::BaseDistribution& each : base.distributions) {
    image.emplace(each.name, InstalledCopy{Place::base, each.version, &each.requirements});
  }
  for (const contents::Exclusion& each : exclusions) {
    here.emplace(each.name, InstalledCopy{Place::venv, each.version});
  }
  const auto outside =
      environment.system_site_packages ? system_site_versions(interpreter, memo) : std::map<std::string, std::string>();
  for (const auto& [name, version] : outside) {
    here.emplace(name, InstalledCopy{Place::system, version});
  }

  Findings findings = describe_system_site(here, image);
  RequirementWalk walk(std::move(here), std::move(image), base.python ? base.target : interpreter.target);
  for (const contents::Exclusion& exclusion : exclusions) {
    findings.push_back(walk.describe(exclusion));
  }
  append(findings, walk.take_findings());
  return findings;
}

}  // namespace cswbuild::check
