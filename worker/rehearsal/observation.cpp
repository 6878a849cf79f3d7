#include "worker/rehearsal/observation.h"

#include <array>

#include "support/finding.h"
#include "support/fs/path.h"
#include "support/text/text.h"
#include "worker/rehearsal/lacking.h"
#include "worker/rehearsal/least.h"

namespace cswbuild::worker {
namespace {

using enum Need::Weight;
using Cause = Outcome::Cause;
using Serves = std::function<bool(const Outcome&)>;

constexpr int most_trials_of_a_step = 40;

/// Without this, Hugging Face's libraries ask the hub even for what they have.
Use offline_switch() { return {Use::Kind::variable, "HF_HUB_OFFLINE", "1"}; }

bool was_refused(const Use& use, const Outcome& outcome) {
  return is_among({.kind = Use::Kind::refused, .name = use.name}, outcome.uses);
}

Uses hosts_tried_by(const Outcome& outcome) {
  Uses hosts;
  for (const Use& use : outcome.uses) {
    if (use.kind == Use::Kind::host && !is_among(use, hosts)) {
      hosts.push_back(use);
    }
  }
  return hosts;
}

/// `~/nltk_data` for all that is in it. A dot-folder serves many programs, so there it is the file's own folder.
std::string item_of_home(std::string_view path) {
  const std::string_view top = path.substr(0, path.find('/'));
  const bool is_deep = std::ranges::count(path, '/') > 2;
  return hub_folder_of(path).value_or(std::string(!top.starts_with('.') ? top : (is_deep ? parent_of(path) : path)));
}

/// The last thing that a failed run was refused, among those of the first run if it can be: the others stood in.
Uses::iterator find_culprit(const Outcome& outcome, Uses& refused, const Uses& first) {
  for (const bool of_first : {true, false}) {
    for (std::size_t i = outcome.uses.size(); i-- > 0;) {
      const Use& use = outcome.uses[i];
      const auto found =
          use.kind == Use::Kind::refused ? std::ranges::find(refused, use.name, &Use::name) : refused.end();
      if (found != refused.end() && (!of_first || is_among(*found, first))) {
        return found;
      }
    }
  }
  return refused.end();
}

class Investigation {
 public:
  Investigation(const Script& script, const Setting& setting, const Batch& jobs_batch, const IsLacking& is_lacking)
      : script_(script), setting_(setting), is_lacking_(is_lacking), stage_(script, setting) {
    observation_.reference = jobs_batch;
  }

  Observation run() && {
    for (Outcome& outcome : perform(script_.steps, {})) {
      investigate(outcome);
      outcome.uses.clear();
      observation_.outcomes.push_back(std::move(outcome));
    }
    std::erase_if(sought_, [&](const std::string& path) { return read_.contains(path); });
    observation_.binaries.assign(binaries_.begin(), binaries_.end());
    observation_.read.assign(read_.begin(), read_.end());
    observation_.sought.assign(sought_.begin(), sought_.end());
    observation_.variables.assign(variables_.begin(), variables_.end());
    return std::move(observation_);
  }

 private:
  /// If `outcome` is a failure that the user's own surroundings mend, it becomes that of a run with the least of them.
  void investigate(Outcome& outcome) {
    if (is_loader(outcome.step) && outcome.result != Outcome::Result::hung) {
      settle_reference(outcome);
    }
    const Outcome first = outcome;
    Uses given;
    if (outcome.result == Outcome::Result::failed) {
      given = find_least_to_give(outcome, {}, [&](const Outcome& each) {
        return each.passed() || (each.failed_for(Cause::structure) && !first.failed_for(Cause::structure));
      });
    }
    for (const Use& use : given) {
      const bool is_whole_home = use.kind == Use::Kind::home && use.path == setting_.home;
      add_need(use, first, is_whole_home || first.was_cut_short() ? unknown : required);
    }
    // A batch that nothing else explains is put down to the hosts that could not be reached.
    const bool needs_hosts = first.failed_for(Cause::network) || outcome.failed_for(Cause::structure);
    for (const Use& host : hosts_tried_by(first)) {
      add_need(host, first,
               needs_hosts ? required : (outcome.passed() || outcome.failed_for(Cause::write) ? optional : unknown));
    }
    if (outcome.passed()) {
      Conditions conditions{given};
      const Outcome hindered = weigh(outcome, conditions);
      if (is_loader(outcome.step) && hindered.passed()) {
        compare_values(outcome, hindered, conditions);
      }
    }
  }

  void add_need(const Use& use, const Outcome& without, Need::Weight weight) {
    observation_.needs.push_back(
        {use, without.step, weight, without.details.empty() ? without.summary : without.details});
  }

  void note(const Use& use) {
    std::error_code gone;
    const std::string real = use.is_found_on_disk() ? fs::canonical(use.path, gone) : "";
    if (use.kind == Use::Kind::variable) {
      variables_.insert(use.name);
    } else if (use.kind == Use::Kind::sought) {
      sought_.insert(stage_.users_path(use.path));
    } else if (!real.empty() && stage_.users_path(real) == real) {
      (use.kind == Use::Kind::binary ? binaries_ : read_).insert(real);
      read_.insert(stage_.users_path(use.path) == use.path ? use.path : real);
    }
  }

  std::vector<Outcome> perform(std::vector<std::string> steps, const Conditions& conditions) {
    std::vector<Outcome> outcomes = stage_.perform(std::move(steps), conditions);
    for (Outcome& outcome : outcomes) {
      std::ranges::for_each(outcome.uses, [&](const Use& use) { note(use); });
      std::erase_if(outcome.uses,
                    [&](const Use& use) { return use.is_found_on_disk() && stage_.users_path(use.path) != use.path; });
    }
    sought_.erase("");
    return outcomes;
  }

  Outcome attempt(const std::string& step, const Conditions& conditions) {
    Outcome outcome = perform({step}, conditions).at(0);
    outcome.hold_to(is_loader(step) ? observation_.reference : Batch());
    return outcome;
  }

  /// Where no job has shown the user node's batch, a run in the user's own surroundings does. A loader whose structure
  /// changes from run to run is compared with nothing.
  void settle_reference(Outcome& outcome) {
    Batch& reference = observation_.reference;
    const Conditions at_home{stage_.all_that_is_withheld()};
    const bool is_from_job = !reference.structure.empty();
    if (!is_from_job) {
      reference = attempt(outcome.step, at_home).batch;
    }
    if (outcome.passed() && !reference.structure.empty() && outcome.batch.structure != reference.structure &&
        (attempt(outcome.step, {}).batch.structure != outcome.batch.structure ||
         (!is_from_job && !attempt(outcome.step, at_home).passed()))) {
      reference = {};
    }
    outcome.hold_to(reference);
  }

  /// What a run in the user's own surroundings used of them, and what the run before it asked for in vain.
  Uses suspects_after(const Outcome& deprived, const Outcome& at_home, const Uses& withheld) const {
    Uses suspects;
    for (const Use& use : at_home.uses) {
      const bool is_read = use.is_found_on_disk() && use.kind != Use::Kind::binary;
      const auto path = is_read ? relative_to(use.path, setting_.home).value_or("") : "";
      const std::string item = join_path(setting_.home, item_of_home(path));
      const auto is_same = [&](const Use& other) { return other.path == use.path && other.is_found_on_disk(); };
      if (Use suspect{Use::Kind::home, item, item, use.by}; !path.empty() && !relative_to(use.path, setting_.venv) &&
                                                            !is_among(suspect, suspects) &&
                                                            std::ranges::none_of(deprived.uses, is_same)) {
        suspects.push_back(std::move(suspect));
      }
    }
    for (Use use : withheld) {
      const auto asked = std::ranges::find(deprived.uses, use.name, &Use::name);
      if (use.kind == Use::Kind::working_folder || (use.kind == Use::Kind::variable && asked != deprived.uses.end())) {
        use.by = asked != deprived.uses.end() ? asked->by : "";
        suspects.push_back(std::move(use));
      }
    }
    return suspects;
  }

  /// The least of the user's surroundings with which the step `serves`, beside what is `kept`. `outcome` becomes that
  /// of such a run. It stays, and the result is empty, if not even all of them serve.
  Uses find_least_to_give(Outcome& outcome, const Uses& kept, const Serves& serves) {
    Uses withheld = stage_.all_that_is_withheld();
    const bool tries_network = !hosts_tried_by(outcome).empty() && !setting_.variables.contains(offline_switch().name);
    if (tries_network) {
      std::erase_if(withheld, [](const Use& use) { return use.name == offline_switch().name; });
      withheld.push_back(offline_switch());
    }
    std::map<std::set<std::string>, Outcome> tried{{{}, outcome}};
    const auto outcome_with = [&](Uses given) -> const Outcome& {
      std::set<std::string> names;
      std::ranges::for_each(given,
                            [&](const Use& use) { names.insert(use.name + (use.kind == Use::Kind::home ? "/" : "")); });
      append(given, kept);
      return tried.contains(names) ? tried[names] : tried[names] = attempt(outcome.step, {given});
    };
    const auto is_enough = [&](const Uses& given) { return serves(outcome_with(given)); };
    if (withheld.empty() || !is_enough(withheld)) {
      return {};
    }
    // Each list is longer than the one before, and so takes more trials.
    const Uses suspects = suspects_after(outcome, outcome_with(withheld), withheld);
    Uses with_variables = suspects;
    std::ranges::copy_if(withheld, std::back_inserter(with_variables),
                         [&](const Use& use) { return use.kind == Use::Kind::variable && !is_among(use, suspects); });
    const std::array lists{suspects, with_variables, withheld};
    Uses least = least_that_serves(*std::ranges::find_if(lists, is_enough), is_enough);
    outcome = outcome_with(least);
    const auto is_from_hub = [](const std::string& path) { return hub_folder_of(path).has_value(); };
    if (tries_network && !is_among(offline_switch(), least) && std::ranges::any_of(read_, is_from_hub)) {
      least.push_back(offline_switch());  // A worker would otherwise wait for each request to time out.
    }
    return least;
  }

  /// What an earlier step requires is an error already, and is not worth a trial.
  Uses inherit_needs(const Outcome& outcome) {
    Uses inherited;
    for (const Need& need : observation_.needs) {
      if (need.weight == required && need.use.is_found_on_disk() && is_among(need.use, outcome.uses) &&
          !is_among(need.use, inherited)) {
        inherited.push_back(need.use);
      }
    }
    for (const Use& use : inherited) {
      observation_.needs.push_back({use, outcome.step, required});
    }
    return inherited;
  }

  Uses lacking_in(const Outcome& outcome, const Uses& known) const {
    const auto is_new_lack = [&](const Use& use) {
      const auto holds_it = [&](const Need& need) {
        return need.use.kind == Use::Kind::home && relative_to(use.path, need.use.path);
      };
      return std::ranges::none_of(observation_.needs, holds_it) && is_lacking_(use);
    };
    return newly_lacking(outcome.uses, known, {setting_.venv, setting_.home, setting_.folder}, is_new_lack);
  }

  /// Refuses the step all that is lacking, and gives back one thing after each failure, until it passes. Returns that
  /// run, and leaves in `conditions` what it did without.
  Outcome weigh(const Outcome& unhindered, Conditions& conditions) {
    const std::string& step = unhindered.step;
    Uses known = inherit_needs(unhindered);
    const Uses first = lacking_in(unhindered, known);
    Uses& refused = conditions.refused = first;
    append(known, first);
    Uses suspects;  // Given back, although the failure did not name them.
    Outcome outcome = unhindered;
    for (int trial = 0; !first.empty() && trial < most_trials_of_a_step; ++trial) {
      outcome = attempt(step, conditions);
      if (outcome.passed()) {
        const Uses more = lacking_in(outcome, known);
        if (more.empty()) {
          break;
        }
        append(known, more);
        append(refused, more);
      } else if (const auto culprit = find_culprit(outcome, refused, first);
                 culprit != refused.end() && !outcome.was_cut_short()) {
        if (contains(outcome.summary, name_of(culprit->name))) {
          observation_.needs.push_back({*culprit, step, required});
        } else {
          suspects.push_back(*culprit);
        }
        refused.erase(culprit);
      } else {
        break;
      }
    }
    weigh_the_rest(outcome, suspects, conditions);
    return outcome;
  }

  /// `last` is the run that was refused what `conditions` says.
  void weigh_the_rest(Outcome& last, const Uses& suspects, Conditions& conditions) {
    Uses& refused = conditions.refused;
    for (const Use& use : refused) {
      if (!last.passed() || (is_among(use, last.uses) && !was_refused(use, last))) {
        observation_.needs.push_back({use, last.step, unknown});
      } else if (was_refused(use, last)) {
        observation_.needs.push_back({use, last.step, optional});
      }
    }
    for (const Use& suspect : suspects) {
      refused.push_back(suspect);
      Outcome without = last.passed() ? attempt(last.step, conditions) : last;
      observation_.needs.push_back(
          {suspect, last.step, without.passed() ? optional : (without.was_cut_short() ? unknown : required)});
      if (without.passed()) {
        last = std::move(without);
      } else {
        refused.pop_back();
      }
    }
  }

  /// If a loader falls back to other values, this finds what it fell back from.
  void compare_values(Outcome unhindered, const Outcome& hindered, const Conditions& conditions) {
    const Serves has_same_values = [&](const Outcome& each) {
      return each.passed() && each.batch.values == observation_.reference.values;
    };
    if (observation_.reference.values.empty() || has_same_values(hindered)) {
      observation_.values = observation_.reference.values.empty() ? Values::unknown : Values::same;
      return;
    }
    if (attempt(hindered.step, conditions).batch.values != hindered.batch.values) {
      return;
    }
    observation_.values = Values::different;
    const auto serves_with = [&](const Uses& given_back) {
      Conditions fewer = conditions;
      std::erase_if(fewer.refused, [&](const Use& use) { return is_among(use, given_back); });
      return has_same_values(attempt(hindered.step, fewer));
    };
    Uses causes = has_same_values(unhindered) ? least_that_serves(conditions.refused, serves_with)
                                              : find_least_to_give(unhindered, conditions.given, has_same_values);
    if (causes.empty()) {
      causes = hosts_tried_by(hindered);
    }
    for (const Use& cause : causes) {
      std::erase_if(observation_.needs,
                    [&](const Need& need) { return need.step == hindered.step && is_among(need.use, {cause}); });
      observation_.needs.push_back({cause, hindered.step, influential});
    }
  }

  const Script& script_;
  const Setting& setting_;
  const IsLacking& is_lacking_;
  Stage stage_;
  std::set<std::string> binaries_;
  std::set<std::string> read_;
  std::set<std::string> sought_;
  std::set<std::string> variables_;
  Observation observation_;
};

}  // namespace

Observation observe(const Script& script, const Setting& setting, const Batch& jobs_batch,
                    const IsLacking& is_lacking) {
  return Investigation(script, setting, jobs_batch, is_lacking).run();
}

std::optional<std::string> hub_folder_of(std::string_view path) {
  const std::size_t start = std::min(path.find("/models--"), path.find("/datasets--"));
  return start == std::string_view::npos || contains(path.substr(0, start + 1), "/.locks/")
             ? std::nullopt
             : std::optional(std::string(path.substr(0, path.find('/', start + 1))));
}

}  // namespace cswbuild::worker
