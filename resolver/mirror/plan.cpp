#include "resolver/mirror/plan.h"

#include <algorithm>
#include <map>

#include "pyspec/tags.h"
#include "resolver/mirror/version_choice.h"
#include "resolver/wheel_choice.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

std::string installed_build_tag(const scanner::Environment& environment, const scanner::Distribution& distribution,
                                Memo& memo) {
  const TreeFile* file = find_file(environment.files, distribution.info_path + "/WHEEL");
  return file != nullptr ? pyspec::parse_wheel_build(memo.text_of(environment.entry(*file), MiB)) : "";
}

PublishedFiles published_files_of(const Provenance& found) {
  PublishedFiles files = found.origin == Origin::index ? found.files : PublishedFiles();
  std::erase_if(files, [](const PublishedFile& file) { return is_repacked(file.name); });
  return files;
}

WheelNeed need_for_target(const Release& release, const pyspec::Target& target, const Provenance& found,
                          const std::vector<std::string>& hashes) {
  WheelNeed need{.release = release, .target = target, .hashes = hashes, .origin = found.origin};
  PublishedFiles files = published_files_of(found);
  const bool any_fits = best_wheel(files, target) != nullptr;
  // Where the index gives no SHA-256, the download is held against the pinned ones.
  std::erase_if(files, [&](const PublishedFile& file) {
    return !hashes.empty() && file.hash.starts_with("sha256=") && std::ranges::count(hashes, to_lower(file.hash)) == 0;
  });
  if (const PublishedFile* best = best_wheel(files, target)) {
    need.wheel = *best;
  }
  need.refused_by_hashes = any_fits && !need.wheel;
  return need;
}

bool serves_the_base(const WheelNeed& need, const pyspec::Target& base) {
  if (need.target == base) {
    return true;
  }
  if (need.wheel) {
    return best_wheel({*need.wheel}, base) != nullptr;
  }
  return need.installed != nullptr &&
         (need.installed->editable() || pyspec::SupportedTags(base).rank(need.installed->tags).has_value());
}

/// An index is asked about one version of a project at a time.
std::vector<Releases> rounds_of_releases(const std::vector<const Pin*>& pins) {
  std::map<std::string, std::map<std::string, const Release*>> versions;
  for (const Pin* pin : pins) {
    versions[pin->release.name][pin->release.version] = &pin->release;
  }
  std::vector<Releases> rounds;
  for (const auto& [name, releases] : versions) {
    rounds.resize(std::max(rounds.size(), releases.size()));
    for (std::size_t round = 0; const auto& [version, release] : releases) {
      rounds[round++].push_back(*release);
    }
  }
  return rounds;
}

class MirrorPlanner {
 public:
  using Ask = std::function<Resolution(const Releases&)>;

  MirrorPlanner(const pyspec::Target& host, const pyspec::Target& base) : host_(host), base_(base) {}

  void add_venv(const scanner::Environment& environment, Resolution resolution, Memo& memo) {
    const auto answers = take_answers(std::move(resolution));
    for (const scanner::Distribution& distribution : environment.distributions) {
      if (distribution.conda) {
        continue;
      }
      const Provenance& found = answers.at(distribution.name);
      const Release release{distribution.name, distribution.metadata.version, distribution.metadata.name};
      WheelNeed need = need_for_target(release, host_, found, {});
      need.installed = &distribution;
      const PublishedFiles files = published_files_of(found);
      if (const auto* exact =
              exact_wheel(files, distribution.tags, installed_build_tag(environment, distribution, memo))) {
        need.wheel = *exact;
      }
      plan.needs.push_back(std::move(need));
      if (!serves_the_base(plan.needs.back(), base_)) {
        plan.needs.push_back(need_for_target(release, base_, found, {}));
      }
    }
  }

  /// Ranges come last, since a version that is mirrored anyway may meet them.
  void add_pins(const MirrorOptions& options, const Ask& ask) {
    std::vector<const Pin*> exact;
    std::vector<const Pin*> ranges;
    for (const Pin& pin : options.pins) {
      if (pin.wheel) {
        add_pin(pin, {.origin = Origin::index, .files = {*pin.wheel}});
      } else if (!targets_of(pin).empty()) {
        (pin.release.range ? ranges : exact).push_back(&pin);
      }
    }
    const auto found = look_up(exact, ask);
    for (const Pin* pin : exact) {
      add_pin(*pin, found.at({pin->release.name, pin->release.version}));
    }
    std::erase_if(ranges, [&](const Pin* pin) { return is_met(*pin); });
    const auto offered = look_up(ranges, ask);
    for (const Pin* pin : ranges) {
      add_range(*pin, offered.at({pin->release.name, pin->release.version}), options.constraints);
    }
  }

  MirrorPlan plan;

 private:
  static bool applies(const Pin& pin, const pyspec::Target& target) { return !pin.marker || pin.marker->holds(target); }

  [[nodiscard]] std::vector<pyspec::Target> targets_of(const Pin& pin) const {
    std::vector<pyspec::Target> targets{host_, base_};
    std::erase_if(targets, [&](const pyspec::Target& target) { return !applies(pin, target); });
    return targets;
  }

  /// By name and version.
  std::map<std::pair<std::string, std::string>, Provenance> look_up(const std::vector<const Pin*>& pins,
                                                                    const Ask& ask) {
    std::map<std::pair<std::string, std::string>, Provenance> found;
    for (const Releases& round : rounds_of_releases(pins)) {
      auto answers = take_answers(ask(round));
      for (const Release& release : round) {
        found[{release.name, release.version}] = std::move(answers.at(release.name));
      }
    }
    return found;
  }

  [[nodiscard]] bool is_met(const Pin& pin) const {
    return std::ranges::any_of(plan.needs, [&](const WheelNeed& need) {
      return need.release.name == pin.release.name && pin.release.has_version(need.release.version);
    });
  }

  void add_range(Pin pin, Provenance found, const std::vector<Pin>& all_constraints) {
    const std::vector<pyspec::Target> targets = targets_of(pin);
    Releases constraints;
    for (const Pin& constraint : all_constraints) {
      if (constraint.release.name == pin.release.name && applies(constraint, targets.front())) {
        constraints.push_back(constraint.release);
      }
    }
    if (const auto version = choose_version(published_files_of(found), targets, constraints)) {
      pin.release.version = *version;
      pin.release.range.reset();
      std::erase_if(found.files, [&](const PublishedFile& file) {
        const auto release = Release::of_file(file.name);
        return !release || !pin.release.has_version(release->version);
      });
    } else {
      found.files.clear();
    }
    add_pin(pin, found);
  }

  void add_pin(const Pin& pin, const Provenance& found) {
    const bool for_host = applies(pin, host_);
    if (for_host) {
      plan.needs.push_back(need_for_target(pin.release, host_, found, pin.hashes));
    }
    if (applies(pin, base_) && !(for_host && serves_the_base(plan.needs.back(), base_))) {
      plan.needs.push_back(need_for_target(pin.release, base_, found, pin.hashes));
    }
  }

  std::map<std::string, Provenance> take_answers(Resolution resolution) {
    std::erase_if(resolution.findings, [](const Finding& finding) { return finding.code == Code::wheels_unfit; });
    append(plan.findings, std::move(resolution.findings));
    return std::move(resolution.packages);
  }

  const pyspec::Target& host_;
  const pyspec::Target& base_;
};

}  // namespace

MirrorPlan plan_mirror(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                       const MirrorOptions& options, Cache& cache, Memo& memo, const Connect& connect) {
  ResolveOptions asking = options.resolve;
  asking.revalidate = true;
  asking.ask_wheel_cache = false;
  asking.require_published = false;
  MirrorPlanner planner(interpreter.target, options.base);
  planner.add_venv(environment, resolve(environment, interpreter, interpreter.target, asking, cache, memo, connect),
                   memo);
  planner.add_pins(options, [&](const Releases& releases) {
    return resolve_releases(releases, environment, interpreter, interpreter.target, asking, cache, memo, connect);
  });
  return std::move(planner.plan);
}

}  // namespace cswbuild::resolver
