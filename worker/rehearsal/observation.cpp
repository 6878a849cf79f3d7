#include "worker/rehearsal/observation.h"

#include "support/finding.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"
#include "support/text/text.h"

namespace cswbuild::worker {
namespace {

using Uses = std::vector<Use>;
using enum Need::Weight;

constexpr int most_trials_of_a_step = 40;

bool covers(const Use& known, const Use& use) {
  return known.kind == use.kind &&
         (known.kind == Use::Kind::mapped ? known.path == use.path : relative_to(use.name, known.name).has_value());
}

bool is_among(const Use& use, const Uses& all) {
  return std::ranges::any_of(all, [&](const Use& known) { return covers(known, use); });
}

bool was_refused(const Use& use, const Outcome& outcome) {
  return is_among({.kind = Use::Kind::refused, .name = use.name}, outcome.uses);
}

/// `~/nltk_data` for all that is in it. A dot-folder serves many programs, so there it is the file's own folder.
std::string item_of_home(std::string_view path) {
  const std::string_view top = path.substr(0, path.find('/'));
  const bool is_deep = std::ranges::count(path, '/') > 2;
  return std::string(!top.starts_with('.') ? top : (is_deep ? parent_of(path) : path));
}

class Investigation {
 public:
  Investigation(const Script& script, const Stage& stage) : script_(script), stage_(stage) {
    for (const auto& [name, text] : performer_files()) {
      write_file(scratch_.path() / name, text, Durability::unsynced);
    }
  }

  Observation run() && {
    for (Outcome& outcome : perform(script_.steps, home_with({}), {})) {
      Uses home;
      if (outcome.result == Outcome::Result::failed) {
        home = find_home_needs(outcome);
      }
      if (outcome.passed()) {
        weigh(outcome, home_with(home));
      }
      outcome.uses.clear();
      observation_.outcomes.push_back(std::move(outcome));
    }
    observation_.binaries.assign(binaries_.begin(), binaries_.end());
    observation_.read.assign(read_.begin(), read_.end());
    return std::move(observation_);
  }

 private:
  /// A folder with links to those of the user's things. Runs share it, so that what one has cached serves the next.
  std::string home_with(const Uses& items) {
    std::set<std::string> paths(stage_.from_home.begin(), stage_.from_home.end());
    std::ranges::transform(items, std::inserter(paths, paths.end()), &Use::path);
    const auto [home, is_new] = homes_.try_emplace(paths, scratch_.path() / ("home-" + std::to_string(homes_.size())));
    make_directories(home->second);
    for (auto path = paths.begin(); is_new && path != paths.end(); ++path) {
      const auto covers_it = [&](const std::string& other) { return other != *path && relative_to(*path, other); };
      if (std::ranges::none_of(paths, covers_it)) {
        const fs::path link = home->second / relative_to(*path, stage_.home).value_or("");
        make_directories(link.parent_path());
        fs::create_symlink(*path, link);
      }
    }
    return home->second;
  }

  std::vector<Outcome> perform(std::vector<std::string> steps, const std::string& home, const Uses& refused) {
    Script script = script_;
    script.steps = std::move(steps);
    auto outcomes = perform_watched(script, {stage_.venv, stage_.variables, scratch_.path(), home, refused});
    for (Outcome& outcome : outcomes) {
      for (const Use& use : outcome.uses) {
        std::error_code gone;
        const std::string path = use.kind == Use::Kind::refused ? "" : fs::canonical(use.path, gone);
        if (!path.empty() && !relative_to(path, scratch_.path().native())) {
          (use.kind == Use::Kind::binary ? binaries_ : read_).insert(path);
          read_.insert(relative_to(use.path, scratch_.path().native()) ? path : use.path);
        }
      }
      std::erase_if(outcome.uses, [&](const Use& use) {
        return use.kind != Use::Kind::refused && relative_to(use.path, scratch_.path().native());
      });
    }
    return outcomes;
  }

  Outcome attempt(const std::string& step, const std::string& home, const Uses& refused = {}) {
    return perform({step}, home, refused).at(0);
  }

  /// If the step passes with the user's own home, `outcome` becomes that of a run with the least of it that will do.
  Uses find_home_needs(Outcome& outcome) {
    const Outcome at_home = stage_.home.size() > 1 ? attempt(outcome.step, "") : outcome;
    if (!at_home.passed()) {
      return {};
    }
    Uses items;
    for (const Use& use : at_home.uses) {
      const auto path = use.kind == Use::Kind::binary ? "" : relative_to(use.path, stage_.home).value_or("");
      const std::string item = join_path(stage_.home, item_of_home(path));
      const bool was_found_before = std::ranges::count(outcome.uses, use.path, &Use::path) > 0;
      if (Use need{Use::Kind::home, item, item, use.by};
          !path.empty() && !was_found_before && !relative_to(use.path, stage_.venv) && !is_among(need, items)) {
        items.push_back(std::move(need));
      }
    }
    outcome = attempt(outcome.step, home_with(items));
    if (!outcome.passed()) {  // It needs something there that cannot be seen from Python.
      observation_.needs.push_back({{Use::Kind::home, stage_.home, stage_.home}, outcome.step, unknown});
      outcome = {.step = outcome.step};
      return {};
    }
    for (std::size_t i = items.size(); i-- > 0 && items.size() > 1;) {
      Uses fewer = items;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
      if (attempt(outcome.step, home_with(fewer)).passed()) {
        items = std::move(fewer);
      }
    }
    for (const Use& item : items) {
      std::erase_if(outcome.uses, [&](const Use& use) { return relative_to(use.path, item.path).has_value(); });
      if (stage_.is_lacking(item)) {
        observation_.needs.push_back({item, outcome.step, required});
      }
      shown_at_home_.push_back(item.path);
    }
    return items;
  }

  /// Files of one folder become that folder, as long as a worker lacks all of it.
  void gather_files(Uses& uses) const {
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      std::map<std::string, std::vector<const Use*>> by_folder;
      for (const Use& use : uses) {
        if (use.kind == Use::Kind::file) {
          by_folder[std::string(parent_of(use.path))].push_back(&use);
        }
      }
      Uses folders;
      for (const auto& [path, files] : by_folder) {
        const Use folder{Use::Kind::file, path, path, files.front()->by};
        const bool is_broad =
            relative_to(stage_.venv, path) || relative_to(stage_.home, path) || relative_to(script_.folder, path);
        if (files.size() > 1 && !is_broad && stage_.is_lacking(folder)) {
          folders.push_back(folder);
        }
      }
      has_changed = std::erase_if(uses, [&](const Use& use) { return is_among(use, folders); }) > 0;
      append(uses, std::move(folders));
    }
  }

  Uses newly_lacking(const Outcome& outcome, const Uses& known) const {
    Uses lacking;
    std::set<std::pair<Use::Kind, std::string>> seen;
    for (const Use& use : outcome.uses) {
      const auto holds_it = [&](const std::string& item) { return relative_to(use.path, item).has_value(); };
      if (use.kind != Use::Kind::binary && use.kind != Use::Kind::refused && !is_among(use, known) &&
          std::ranges::none_of(shown_at_home_, holds_it) && stage_.is_lacking(use) &&
          seen.emplace(use.kind, use.kind == Use::Kind::mapped ? use.path : use.name).second) {
        lacking.push_back(use);
      }
    }
    gather_files(lacking);
    Uses outermost;
    std::ranges::copy_if(lacking, std::back_inserter(outermost), [&](const Use& use) {
      const auto is_above = [&](const Use& other) { return &other != &use && covers(other, use); };
      return std::ranges::none_of(lacking, is_above);
    });
    return outermost;
  }

  /// The last thing that a failed run was refused, among those of the first run if it can be: the others stood in.
  static Uses::iterator find_culprit(const Outcome& outcome, Uses& refused, const Uses& first) {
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

  /// What an earlier step requires is an error already, and is not worth a trial.
  Uses inherit_needs(const Outcome& outcome) {
    Uses inherited;
    for (const Need& need : observation_.needs) {
      if (need.weight == required && is_among(need.use, outcome.uses) && !is_among(need.use, inherited)) {
        inherited.push_back(need.use);
      }
    }
    for (const Use& use : inherited) {
      observation_.needs.push_back({use, outcome.step, required});
    }
    return inherited;
  }

  /// Refuses the step all that is lacking, and gives back one thing after each failure, until it passes.
  void weigh(const Outcome& unhindered, const std::string& home) {
    const std::string& step = unhindered.step;
    Uses known = inherit_needs(unhindered);
    const Uses first = newly_lacking(unhindered, known);
    Uses refused = first;
    append(known, first);
    Uses suspects;  // Given back, although the failure did not name them.
    Outcome outcome{.result = Outcome::Result::failed};
    for (int trial = 0; !first.empty() && trial < most_trials_of_a_step; ++trial) {
      outcome = attempt(step, home, refused);
      if (outcome.passed()) {
        const Uses more = newly_lacking(outcome, known);
        if (more.empty()) {
          break;
        }
        append(known, more);
        append(refused, more);
      } else if (const auto culprit = find_culprit(outcome, refused, first); culprit != refused.end()) {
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
    for (const Use& use : refused) {
      if (!outcome.passed() || (is_among(use, outcome.uses) && !was_refused(use, outcome))) {
        observation_.needs.push_back({use, step, unknown});
      } else if (was_refused(use, outcome)) {
        observation_.needs.push_back({use, step, optional});
      }
    }
    for (const Use& suspect : suspects) {
      refused.push_back(suspect);
      const bool is_innocent = outcome.passed() && attempt(step, home, refused).passed();
      refused.resize(refused.size() - (is_innocent ? 0 : 1));
      observation_.needs.push_back({suspect, step, is_innocent ? optional : required});
    }
  }

  const Script& script_;
  const Stage& stage_;
  TemporaryDirectory scratch_;
  std::map<std::set<std::string>, fs::path> homes_;
  std::vector<std::string> shown_at_home_;
  std::set<std::string> binaries_;
  std::set<std::string> read_;
  Observation observation_;
};

}  // namespace

Observation observe(const Script& script, const Stage& stage) { return Investigation(script, stage).run(); }

}  // namespace cswbuild::worker
