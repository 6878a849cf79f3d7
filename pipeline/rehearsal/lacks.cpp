#include "pipeline/rehearsal/lacks.h"

#include "support/fs/path.h"
#include "support/text/text.h"
#include "worker/rehearsal/network.h"

namespace cswbuild::pipeline {
namespace {

using worker::Need;
using worker::Outcome;
using worker::Use;

bool is_of_the_surroundings(const Need& need) {
  return !need.use.is_found_on_disk() && need.weight != Need::Weight::optional;
}

class LackFinder {
 public:
  LackFinder(const Rehearsal& rehearsal, const base::Base& base, WorkersView& view)
      : rehearsal_(rehearsal), base_(base), view_(view) {
    for (const Need& need : rehearsal.record.observation.needs) {
      const bool is_noise = need.use.kind == Use::Kind::native && need.weight == Need::Weight::optional;
      if (!is_noise && view.lacks(need.use)) {
        needs_.push_back(&need);
      }
    }
  }

  std::vector<Lack> run() const {
    std::map<std::pair<Use::Kind, std::string_view>, Lack> lacks;
    for (const Need* need : needs_) {
      const bool is_joint = goes_with_the_surroundings(*need);
      Lack& lack = is_joint ? lacks[{Use::Kind::home, need->step}]
                            : lacks[{need->use.kind,
                                     is_plug_in(*need) ? parent_of(need->use.name) : std::string_view(need->use.name)}];
      const Level level = level_of(*need);
      if (lack.needs.empty() || (level > lack.level && !is_joint)) {
        lack = {{need}, level};
      } else if (is_joint || (level == lack.level && need->step == lack.step())) {
        lack.needs.push_back(need);
        lack.level = std::max(lack.level, level);
      }
    }
    std::vector<Lack> all;
    for (auto& [name, lack] : lacks) {
      // What would take the place of a host is not needed if the workers can reach that host.
      const bool has_host = lack.need_of(Use::Kind::host) != nullptr;
      if (has_host && std::ranges::all_of(lack.needs, [&](const Need* need) {
            return need->use.kind != Use::Kind::host || is_uncertain(*need);
          })) {
        lack.level = std::min(lack.level, Level::warning);
      }
      all.push_back(std::move(lack));
    }
    return all;
  }

 private:
  /// The files that a step reads once it has the user's variables or working folder are part of the same story.
  [[nodiscard]] bool goes_with_the_surroundings(const Need& need) const {
    const auto leads_to_it = [&](const Need* other) {
      return other->step == need.step && is_of_the_surroundings(*other);
    };
    return is_of_the_surroundings(need) || (need.use.kind == Use::Kind::file && need.weight != Need::Weight::optional &&
                                            std::ranges::any_of(needs_, leads_to_it));
  }

  /// Whether the workers may have it after all, in a way that cannot be known here.
  [[nodiscard]] bool is_uncertain(const Need& need) const {
    const Use& use = need.use;
    if (use.kind == Use::Kind::host) {
      return worker::reach_of(use.name, worker::site_domains()) == worker::Reach::site;
    }
    if (!rehearsal_.request.job) {
      return false;
    }
    if (use.kind == Use::Kind::home || use.kind == Use::Kind::working_folder) {
      return view_.is_mounted(use.path) && (use.kind != Use::Kind::home || rehearsal_.request.workers_home.empty());
    }
    const bool is_data = use.kind == Use::Kind::file || use.kind == Use::Kind::native;
    return is_data && base_.is_unknown && (use.path.starts_with("/etc/") || use.path.starts_with("/usr/"));
  }

  [[nodiscard]] Level level_of(const Need& need) const {
    const worker::Replay& replay = rehearsal_.record.replay;
    const auto in_image = std::ranges::find(replay.outcomes, need.step, &Outcome::step);
    const bool has_replay = in_image != replay.outcomes.end();
    if (need.weight == Need::Weight::influential) {
      return replay.values == worker::Values::same ? Level::note : Level::warning;
    }
    // Only a job has run the loader with the network, so only its batch shows whether a host makes a difference.
    const auto& job = rehearsal_.request.job;
    if (need.use.kind == Use::Kind::host && need.weight == Need::Weight::optional && worker::is_loader(need.step) &&
        (!job || job->values.empty())) {
      return Level::warning;
    }
    if (need.weight == Need::Weight::optional || (has_replay && in_image->passed())) {
      return Level::note;
    }
    const bool is_explained = std::ranges::any_of(
        needs_, [&](const Need* other) { return other->step == need.step && other->weight == Need::Weight::required; });
    const bool has_failed = has_replay && !in_image->was_cut_short();
    return !is_uncertain(need) && (need.weight == Need::Weight::required || (has_failed && !is_explained))
               ? Level::error
               : Level::warning;
  }

  const Rehearsal& rehearsal_;
  const base::Base& base_;
  const WorkersView& view_;
  std::vector<const Need*> needs_;
};

}  // namespace

const Need* Lack::need_of(Use::Kind kind) const {
  const auto found = std::ranges::find_if(needs, [&](const Need* need) { return need->use.kind == kind; });
  return found != needs.end() ? *found : nullptr;
}

bool is_addable(const Need& need) {
  const Use& use = need.use;
  return need.weight != Need::Weight::optional && (use.kind == Use::Kind::library || use.kind == Use::Kind::program ||
                                                   (use.kind == Use::Kind::native && use.name.starts_with("/usr/")));
}

bool is_plug_in(const Need& need) {
  return need.use.kind == Use::Kind::library && need.weight == Need::Weight::unknown && need.use.name.starts_with('/');
}

std::vector<Lack> find_lacks(const Rehearsal& rehearsal, const base::Base& base, WorkersView& view) {
  return LackFinder(rehearsal, base, view).run();
}

}  // namespace cswbuild::pipeline
