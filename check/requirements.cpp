#include "check/requirements.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "contents/scaffolding.h"
#include "pyspec/requirement.h"
#include "support/lookup.h"
#include "support/text/text.h"

namespace cswbuild::check {
namespace {

/// A distribution that Python finds, on the user node or in the image.
struct InstalledCopy {
  enum class Whose { venv, outside, base };

  Whose place = Whose::venv;
  std::string_view version;
  const std::vector<std::string>* requirements = nullptr;  ///< Known for those in the image.
  scanner::ImportedFrom outside = scanner::ImportedFrom::venv;
};

using InstalledCopies = std::map<std::string_view, InstalledCopy>;

/// Judges requirements throughout the image, from each distribution of the venv.
class RequirementCheck {
 public:
  RequirementCheck(InstalledCopies here, InstalledCopies image, const pyspec::Target& target)
      : here_(std::move(here)), image_(std::move(image)) {
    std::vector<std::string> roots;
    pyspec::RequirementLines installed;
    for (const auto& [name, copy] : image_) {
      if (copy.place == InstalledCopy::Whose::venv) {
        roots.emplace_back(name);
      }
      if (copy.place == InstalledCopy::Whose::venv || name != contents::own_distribution) {
        installed.emplace(name, copy.requirements);
      }
    }
    pyspec::walk_requirements(roots, installed, target, [this](const Demand& demand, auto& line, auto& requirement) {
      if (!requirement) {
        report_malformed(demand.first, line);
      } else if (requirement->name != contents::own_distribution) {
        judge(demand, *requirement);
      }
    });
  }

  [[nodiscard]] Finding describe(const contents::Exclusion& exclusion) const {
    const auto* needers = value_at(needers_, exclusion.name);
    const InstalledCopy* stand_in = value_at(image_, exclusion.name);
    return {.code = Code::excluded,
            .package = exclusion.name,
            .message = fmt::format("version {} is left out{}; {}", exclusion.version,
                                   stand_in != nullptr ? fmt::format(", and the base has {}", stand_in->version) : "",
                                   needers != nullptr ? "needed by " + quoted_list({needers->begin(), needers->end()})
                                                      : "no package needs it")};
  }

  Findings take_findings() { return std::move(findings_); }

 private:
  using Demand = pyspec::Demand;

  void judge(const Demand& demand, const pyspec::Requirement& requirement) {
    const InstalledCopy* shipped = value_at(image_, requirement.name);
    if (shipped == nullptr || shipped->place != InstalledCopy::Whose::venv) {
      needers_[requirement.name].insert(demand.first);
    }
    if (shipped == nullptr || !requirement.specifier.contains(shipped->version)) {
      report_unmet(demand, requirement, shipped);
    }
  }

  void report_unmet(const Demand& demand, const pyspec::Requirement& requirement, const InstalledCopy* shipped) {
    const auto& [owner, extra] = demand;
    const std::string wanted = requirement.name + requirement.specifier.text();
    const std::string need =
        fmt::format("{} needs `{}`{}", image_.at(owner).place == InstalledCopy::Whose::base ? "the base's copy" : "it",
                    wanted, extra.empty() ? "" : fmt::format(" for its extra `{}`", extra));
    const InstalledCopy* local = value_at(here_, requirement.name);
    if (local == nullptr || !requirement.specifier.contains(local->version)) {
      findings_.push_back(
          {.code = Code::broken_requirement,
           .package = owner,
           .message = local != nullptr ? fmt::format("{}, but {} is installed", need, local->version)
                                       : fmt::format("{}, which is not installed", need),
           .hint = fmt::format(
               "install what it needs if the workers use that part of `{0}`, or give `--mute broken-requirement:{0}`",
               owner)});
      return;
    }
    const bool is_excluded = local->place == InstalledCopy::Whose::venv;
    findings_.push_back(
        {.code = Code::unmet_requirement,
         .package = owner,
         .message = fmt::format(
             "{}; {} is {}, and the base has {}", need, local->version,
             is_excluded ? "excluded" : fmt::format("{}, which does not ship", scanner::place_in_words(local->outside)),
             shipped != nullptr ? shipped->version : "none"),
         .hint = fmt::format(
             "{}, or use a base that has it",
             is_excluded ? fmt::format("do not exclude `{}`", requirement.name)
                         : fmt::format("give `--inherit needed`, run `pip install --ignore-installed '{}'` in the venv",
                                       wanted))});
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
  std::map<std::string, std::set<std::string>> needers_;  ///< Of what does not ship from the venv.
  Findings findings_;
};

Findings describe_outside(const scanner::OutsidePackages& outside, const InstalledCopies& image) {
  Findings findings;
  std::vector<std::string> lost;
  for (const scanner::OutsidePackage& package : outside) {
    const InstalledCopy* shipped = value_at(image, package.name);
    if (shipped == nullptr) {
      lost.push_back(package.name);
    } else if (shipped->version != package.version) {
      findings.push_back(
          {.code = Code::shadowed_package,
           .package = package.name,
           .message = fmt::format("Python here imports {}, which is {}, but the image gets the {}'s {}",
                                  package.version, scanner::place_in_words(package.place),
                                  package.hides_own ? "venv" : "base", shipped->version),
           .hint = fmt::format("to ship the one in `{}`, give `--inherit {}`", package.folder, package.name)});
    }
  }
  std::ranges::sort(lost);
  if (!lost.empty()) {
    findings.push_back(
        {.code = Code::system_site_packages,
         .message = fmt::format("the venv sees {} outside it that the image will lack: {}",
                                count_of(lost.size(), "package"), quoted_list(lost)),
         .hint =
             "ship those that the workers import with `--inherit NAME`, or with `--inherit needed` and a rehearsal"});
  }
  return findings;
}

}  // namespace

Findings check_requirements(const scanner::Environment& environment, const contents::Exclusions& exclusions,
                            const scanner::OutsidePackages& outside, const scanner::Interpreter& interpreter,
                            const base::BaseFacts& base) {
  using Whose = InstalledCopy::Whose;
  // On each side the first copy of a name hides the others, as on Python's path.
  InstalledCopies image;
  for (const scanner::Distribution& each : environment.distributions) {
    if (each.is_python()) {
      image.emplace(each.name, InstalledCopy{Whose::venv, each.metadata.version, &each.metadata.requires_dist});
    }
  }
  InstalledCopies here = image;
  for (const base::BaseDistribution& each : base.distributions) {
    image.emplace(each.name, InstalledCopy{Whose::base, each.version, &each.requirements});
  }
  for (const contents::Exclusion& each : exclusions) {
    here.emplace(each.name, InstalledCopy{Whose::venv, each.version});
  }
  for (const scanner::OutsidePackage& each : outside) {
    here.emplace(each.name, InstalledCopy{.place = Whose::outside, .version = each.version, .outside = each.place});
  }

  Findings findings = describe_outside(outside, image);
  RequirementCheck check(std::move(here), std::move(image), base.python ? base.target : interpreter.target);
  for (const contents::Exclusion& exclusion : exclusions) {
    findings.push_back(check.describe(exclusion));
  }
  append(findings, check.take_findings());
  return findings;
}

}  // namespace cswbuild::check
