#include "resolver/mirror_plan.h"

#include <algorithm>
#include <set>

#include "pyspec/tags.h"
#include "resolver/download.h"
#include "resolver/repack.h"
#include "support/text.h"

namespace cswbuild::resolver {
namespace {

/// The `Build` line of an installed WHEEL file, or empty.
std::string installed_build_tag(const scanner::Environment& environment, const scanner::Distribution& distribution,
                                Memo& memo) {
  const TreeFile* file = find_file(environment.files, distribution.info_path + "/WHEEL");
  for (const std::string_view line : lines(file != nullptr ? memo.text_of(environment.entry(*file), MiB) : "")) {
    if (line.starts_with("Build:")) {
      return std::string(trim(line.substr(line.find(':') + 1)));
    }
  }
  return {};
}

/// The wheel with just these tags and this build tag, whether or not an installer would choose it today.
const PublishedFile* very_wheel(const PublishedFiles& files, const std::vector<std::string>& tags,
                                std::string_view build) {
  const std::set wanted(tags.begin(), tags.end());
  const auto found = std::ranges::find_if(files, [&](const PublishedFile& file) {
    const auto wheel = pyspec::WheelName::parse(file.name);
    return wheel && wheel->build == build && std::set(wheel->tags.begin(), wheel->tags.end()) == wanted;
  });
  return found != files.end() ? &*found : nullptr;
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

/// The pins as venvs that hold nothing but names and versions, since one venv has one version of a project.
std::vector<scanner::Environment> pins_as_environments(const std::vector<const Pin*>& pins,
                                                       const scanner::Environment& real) {
  std::map<std::string, std::map<std::string, const Release*>> versions;
  for (const Pin* pin : pins) {
    versions[pin->release.name][pin->release.version] = &pin->release;
  }
  std::vector<scanner::Environment> environments;
  for (const auto& [name, releases] : versions) {
    std::size_t round = 0;
    for (const auto& [version, release] : releases) {
      if (round == environments.size()) {
        environments.push_back(
            {.root = real.root, .python = real.python, .home = real.home, .site_folders = real.site_folders});
      }
      environments[round++].distributions.push_back(
          {.name = name, .metadata = {.name = release->written_name, .version = version}});
    }
  }
  return environments;
}

class MirrorPlanner {
 public:
  using Ask = std::function<Resolution(const scanner::Environment&)>;

  MirrorPlanner(const pyspec::Target& host, const pyspec::Target& base, Ask ask)
      : host_(host), base_(base), ask_(std::move(ask)) {}

  void add_venv(const scanner::Environment& environment, Memo& memo) {
    const auto answers = answers_for(environment);
    for (const scanner::Distribution& distribution : environment.distributions) {
      const Provenance& found = answers.at(distribution.name);
      const Release release{distribution.name, distribution.metadata.version, distribution.metadata.name};
      WheelNeed need = need_for_target(release, host_, found, {});
      need.installed = &distribution;
      const PublishedFiles files = published_files_of(found);
      if (const auto* very =
              very_wheel(files, distribution.tags, installed_build_tag(environment, distribution, memo))) {
        need.wheel = *very;
      }
      plan.needs.push_back(std::move(need));
      if (!serves_the_base(plan.needs.back(), base_)) {
        plan.needs.push_back(need_for_target(release, base_, found, {}));
      }
    }
  }

  void add_pins(const std::vector<Pin>& all, const scanner::Environment& environment) {
    std::vector<const Pin*> pins;
    for (const Pin& pin : all) {
      if (applies(pin, host_) || applies(pin, base_)) {
        pins.push_back(&pin);
      }
    }
    std::map<std::pair<std::string, std::string>, Provenance> found;
    for (const scanner::Environment& round : pins_as_environments(pins, environment)) {
      auto answers = answers_for(round);
      for (const scanner::Distribution& each : round.distributions) {
        found[{each.name, each.metadata.version}] = std::move(answers.at(each.name));
      }
    }
    for (const Pin* pin : pins) {
      add_pin(*pin, found.at({pin->release.name, pin->release.version}));
    }
  }

  MirrorPlan plan;

 private:
  static bool applies(const Pin& pin, const pyspec::Target& target) { return !pin.marker || pin.marker->holds(target); }

  void add_pin(const Pin& pin, const Provenance& found) {
    const bool for_host = applies(pin, host_);
    if (for_host) {
      plan.needs.push_back(need_for_target(pin.release, host_, found, pin.hashes));
    }
    if (applies(pin, base_) && !(for_host && serves_the_base(plan.needs.back(), base_))) {
      plan.needs.push_back(need_for_target(pin.release, base_, found, pin.hashes));
    }
  }

  std::map<std::string, Provenance> answers_for(const scanner::Environment& environment) {
    Resolution resolution = ask_(environment);
    std::erase_if(resolution.findings, [](const Finding& finding) { return finding.code == "wheels-unfit"; });
    append(plan.findings, std::move(resolution.findings));
    return std::move(resolution.packages);
  }

  const pyspec::Target& host_;
  const pyspec::Target& base_;
  Ask ask_;
};

}  // namespace

MirrorPlan plan_mirror(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                       const MirrorOptions& options, Cache& cache, Memo& memo, const Connect& connect) {
  ResolveOptions asking = options.resolve;
  asking.revalidate = true;
  asking.ask_wheel_cache = false;
  asking.require_published = false;
  MirrorPlanner planner(interpreter.target, options.base, [&](const scanner::Environment& asked) {
    return resolve(asked, interpreter, interpreter.target, asking, cache, memo, connect);
  });
  planner.add_venv(environment, memo);
  planner.add_pins(options.pins, environment);
  return std::move(planner.plan);
}

}  // namespace cswbuild::resolver
