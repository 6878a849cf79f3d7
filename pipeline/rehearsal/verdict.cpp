#include "pipeline/rehearsal/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "contents/secrets.h"
#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

using worker::Need;
using worker::Outcome;
using worker::Use;

/// Needs that one finding tells of: a library's plug-ins in one folder, or the names of one mapped file.
struct NeedGroup {
  std::vector<const Need*> needs;
  Level level = Level::note;
  std::string step;
};

std::string step_in_words(const std::string& step) {
  return contains(step, ":") ? fmt::format("the loader `{}`", step) : fmt::format("`import {}`", step);
}

bool is_plug_in(const Need& need) {
  return need.use.kind == Use::Kind::library && need.weight == Need::Weight::unknown && need.use.name.starts_with('/');
}

/// `is_explained` says that the step lacks something that it is known to require.
Level level_of(const Need& need, const worker::Replay& replay, bool is_explained) {
  const auto in_image = std::ranges::find(replay.outcomes, need.step, &Outcome::step);
  if (need.weight == Need::Weight::optional || (in_image != replay.outcomes.end() && in_image->passed())) {
    return Level::note;
  }
  return need.weight == Need::Weight::required || (in_image != replay.outcomes.end() && !is_explained) ? Level::error
                                                                                                       : Level::warning;
}

std::string use_in_words(const NeedGroup& group) {
  const Use& use = group.needs.front()->use;
  switch (use.kind) {
    case Use::Kind::library:
      return group.needs.size() > 1
                 ? fmt::format("loads {} from `{}`", count_of(group.needs.size(), "plug-in"), parent_of(use.name))
                 : fmt::format("opens the library `{}`", use.name);
    case Use::Kind::program:
      return fmt::format("runs `{}`", use.name);
    case Use::Kind::module:
      return fmt::format("imports `{}`", use.name);
    case Use::Kind::home:
      return fmt::format("reads `{}` through the home folder", use.name);
    default:
      return fmt::format("reads `{}`", use.name);
  }
}

std::string hint_for(const NeedGroup& group, const WorkersView& view) {
  const Need& need = *group.needs.front();
  if (need.use.kind == Use::Kind::home && need.weight == Need::Weight::unknown) {
    return "find out what it needs there, and give that to `--add-file`";
  }
  if (contents::has_secret_name(need.use.path)) {
    return "it may hold credentials, which do not ship: give them to the workers through a mount or the job's "
           "environment";
  }
  std::vector<std::string> options;
  options.reserve(group.needs.size());
  for (const Need* each : group.needs) {
    options.push_back(view.option_for(each->use));
  }
  if (is_plug_in(need) && options.size() > 1) {
    options = {"--add-library " + shell_word(parent_of(need.use.name))};
  }
  const bool is_mountable = need.use.kind == Use::Kind::file || need.use.kind == Use::Kind::mapped;
  const std::string_view otherwise =
      is_addable(need) ? ", or `--add-needed`"
                       : (is_mountable ? ", or mount it on the workers and say so with `--mount-dirs`" : "");
  return group.level == Level::note
             ? fmt::format("if it should have it all the same, give `{}`", fmt::join(options, " "))
             : fmt::format("give `{}`{}", fmt::join(options, " "), otherwise);
}

Code code_of(const NeedGroup& group) {
  const Use::Kind kind = group.needs.front()->use.kind;
  if (group.level == Level::note) {
    return Code::does_without;
  }
  if (kind == Use::Kind::library || kind == Use::Kind::program) {
    return kind == Use::Kind::library ? Code::missing_library : Code::missing_program;
  }
  return kind == Use::Kind::module ? Code::missing_code : Code::missing_data;
}

std::vector<NeedGroup> group_needs(std::vector<Need>& needs, const worker::Replay& replay, WorkersView& view) {
  std::map<std::pair<Use::Kind, std::string_view>, NeedGroup> groups;
  std::erase_if(needs, [&](const Need& need) { return !view.lacks(need.use); });
  for (const Need& need : needs) {
    const bool is_explained = std::ranges::any_of(
        needs, [&](const Need& other) { return other.step == need.step && other.weight == Need::Weight::required; });
    NeedGroup& group =
        groups[{need.use.kind, is_plug_in(need) ? parent_of(need.use.name) : std::string_view(need.use.name)}];
    if (const Level level = level_of(need, replay, is_explained); group.needs.empty() || level > group.level) {
      group = {{&need}, level, need.step};
    } else if (level == group.level && need.step == group.step) {
      group.needs.push_back(&need);
    }
  }
  std::vector<NeedGroup> all;
  std::ranges::transform(groups, std::back_inserter(all), [](auto& named) { return std::move(named.second); });
  return all;
}

Finding describe_failure(const Outcome& outcome, bool in_image) {
  const std::string step = step_in_words(outcome.step);
  if (in_image) {
    return {.code = Code::fails_in_image,
            .message = fmt::format("{} works on this machine, but not in the image: {}", step, outcome.summary),
            .hint =
                "follow the hints of the other errors first; then add what the traceback asks for, with `--add-file`, "
                "`--add-library`, `--add-program` or `--env`",
            .details = outcome.details};
  }
  return {.code = Code::fails_here,
          .message =
              fmt::format("{} fails on this machine too, so it says nothing of the image: {}", step, outcome.summary),
          .hint = outcome.result == Outcome::Result::hung ? "if it is only slow, raise `--loader-timeout`"
                                                          : "if the workers need it, make it work in the venv first",
          .details = contains(outcome.step, ":") || outcome.result == Outcome::Result::hung ? outcome.details : ""};
}

}  // namespace

bool is_addable(const Need& need) {
  const Use& use = need.use;
  return need.weight != Need::Weight::optional && (use.kind == Use::Kind::library || use.kind == Use::Kind::program ||
                                                   (use.kind == Use::Kind::mapped && use.name.starts_with("/usr/")));
}

Findings judge_rehearsal(const worker::Observation& observation, const worker::Replay& replay,
                         const std::map<std::string, std::string>& packages, const std::vector<Allowance>& allowed,
                         WorkersView& view) {
  const auto package_of_step = [&](const std::string& step) {
    const std::string* package = value_at(packages, step.substr(0, step.find(':')));
    package = package != nullptr ? package : value_at(packages, step.substr(0, step.find_first_of(".:")));
    return package != nullptr ? *package : "";
  };
  Findings findings;
  std::map<std::string, bool> accepted;  // By the summary, which every step that meets the same fault has.
  std::vector<Need> needs = observation.needs;
  for (const NeedGroup& group : group_needs(needs, replay, view)) {
    const std::string user = view.package_of(group.needs.front()->use.by);
    findings.push_back(
        {.code = code_of(group),
         .level = group.level,
         .package = user.empty() ? package_of_step(group.step) : user,
         .message = fmt::format("{} {}, {}", step_in_words(group.step), use_in_words(group),
                                group.level == Level::note ? "but does without" : "which the workers would lack"),
         .hint = hint_for(group, view)});
    Findings judged{findings.back()};
    if (const auto failure = std::ranges::find(replay.outcomes, group.step, &Outcome::step);
        group.level == Level::error && failure != replay.outcomes.end()) {
      bool& is_accepted = accepted.try_emplace(failure->summary, true).first->second;
      is_accepted = is_accepted && apply_allowances(allowed, judged) == 0;
    }
  }
  std::set<std::string> told;
  for (const auto* outcomes : {&observation.outcomes, &replay.outcomes}) {
    for (const Outcome& outcome : *outcomes) {
      if (!outcome.passed()) {
        Finding& finding = findings.emplace_back(describe_failure(outcome, outcomes == &replay.outcomes));
        finding.package = package_of_step(outcome.step);
        finding.level = accepted[outcome.summary] ? Level::warning : finding.level;
        finding.details = told.insert(outcome.summary).second ? finding.details : "";
      }
    }
  }
  return findings;
}

}  // namespace cswbuild::pipeline
