#include "pipeline/rehearsal/verdict.h"

#include <fmt/format.h>

#include "pipeline/rehearsal/hints.h"
#include "pipeline/rehearsal/wording.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

using worker::Need;
using worker::Outcome;
using worker::Use;
using Cause = Outcome::Cause;

/// The Model Zoo copies a data set to this disk of a worker's.
constexpr std::string_view workers_cache = "/n0";

class Judge {
 public:
  Judge(const Rehearsal& rehearsal, const BuildRequest& request, const Drafted& drafted, Memo& memo)
      : rehearsal_(rehearsal),
        wanted_(rehearsal.request),
        replay_(rehearsal.record.replay),
        request_(request),
        drafted_(drafted),
        view_(drafted, request.additions, wanted_, memo) {}

  Findings run() && {
    for (const Lack& lack : find_lacks(rehearsal_, drafted_.draft.base, view_)) {
      report_lack(lack);
    }
    for (const Outcome& outcome : rehearsal_.record.observation.outcomes) {
      // A step that only lacks a host has its finding. A job's loader is judged in the image, if it ran there.
      const bool is_told = explained_.contains(outcome.step) && !outcome.failed_for(Cause::other);
      if (!outcome.passed() && !is_told && (!wanted_.job || replayed(outcome.step) == nullptr)) {
        report_failure(outcome, describe_failure_here(outcome));
      }
    }
    for (const Outcome& outcome : replay_.outcomes) {
      if (!outcome.passed() && !(wanted_.job && explained_.contains(outcome.step))) {
        report_failure(outcome, describe_failure_in_image(outcome));
      }
    }
    report_unexplained_values();
    return std::move(findings_);
  }

 private:
  [[nodiscard]] std::string package_of_step(const std::string& step) const {
    const std::string* package = value_at(rehearsal_.modules, step.substr(0, step.find(':')));
    package = package != nullptr ? package : value_at(rehearsal_.modules, step.substr(0, step.find_first_of(".:")));
    return package != nullptr ? *package : "";
  }

  [[nodiscard]] const Outcome* replayed(const std::string& step) const {
    const auto found = std::ranges::find(replay_.outcomes, step, &Outcome::step);
    return found != replay_.outcomes.end() ? &*found : nullptr;
  }

  [[nodiscard]] std::string_view form() const { return request_.makes_only_a_snapshot() ? "snapshot" : "image"; }

  void report_lack(const Lack& lack) {
    const Need* host = lack.need_of(Use::Kind::host);
    const Need& first = host != nullptr ? *host : *lack.needs.front();
    const std::string user = view_.package_of(first.use.by);
    const auto is_host = [](const Need* need) { return need->use.kind == Use::Kind::host; };
    const bool shows_symptom =
        !lack.is_dispensable() && (lack.need_of(Use::Kind::working_folder) != nullptr ||
                                   (host != nullptr && std::ranges::all_of(lack.needs, is_host)));
    // A run in the image has always shown a missing variable, and users may have allowed it under that run's code.
    const bool is_shown_by_image =
        code_of(lack) == Code::missing_variable && !wanted_.job && replayed(lack.step()) != nullptr;
    findings_.push_back({.code = is_shown_by_image ? Code::fails_in_image : code_of(lack),
                         .level = lack.level,
                         .package = user.empty() ? package_of_step(lack.step()) : user,
                         .message = fmt::format("{} {}, {}", step_in_words(lack.step()), lack_in_words(lack, view_),
                                                consequence_of(lack)),
                         .hint = hint_for(lack, wanted_, view_, drafted_.environment().root),
                         .details = shows_symptom ? first.symptom : ""});
    if (lack.is_dispensable() || changes_only_values(lack)) {
      return;
    }
    explained_.insert(lack.step());
    Findings judged{findings_.back()};
    const bool is_required = first.weight == Need::Weight::required;
    if (const Outcome* failure = replayed(lack.step());
        failure != nullptr && (lack.level == Level::error || is_required)) {
      bool& is_accepted = accepted_.try_emplace(failure->summary, true).first->second;
      is_accepted = is_accepted && apply_allowances(request_.allowed, judged) == 0;
    }
  }

  void report_failure(const Outcome& outcome, Finding finding) {
    finding.package = package_of_step(outcome.step);
    finding.level = accepted_[outcome.summary] ? std::min(finding.level, Level::warning) : finding.level;
    finding.details = told_.insert(outcome.summary).second ? finding.details : "";
    findings_.push_back(std::move(finding));
  }

  /// For a failure that says nothing of the workers.
  [[nodiscard]] static Finding describe_unfinished(const Outcome& outcome, std::string_view why, std::string hint,
                                                   Level level) {
    return {
        .code = Code::not_rehearsed,
        .level = level,
        .message = fmt::format("{} was not rehearsed to its first batch, since {}", step_in_words(outcome.step), why),
        .hint = std::move(hint)};
  }

  [[nodiscard]] bool is_read_only(const std::string& path) const {
    const std::string real = real_location(path);
    return std::ranges::any_of(view_.read_only_paths(),
                               [&](const std::string& top) { return relative_to(real, top).has_value(); });
  }

  /// The run on this machine knows what of it ships, so its account of a write is the better one.
  [[nodiscard]] Finding describe_refused_write(const Outcome& outcome, bool in_image) const {
    const Outcome& here = rehearsal_.record.observation.outcomes.back();
    const std::string& path =
        here.failed_for(Cause::write) && is_read_only(here.written) ? here.written : outcome.written;
    const bool ships = !path.empty() && is_read_only(path);
    const bool is_writable = path.empty() || view_.is_mounted(path) || relative_to(path, workers_cache) ||
                             (!in_image && (parent_of(path) == "/tmp" || parent_of(parent_of(path)) == "/tmp"));
    if (!ships && is_writable) {
      return describe_unfinished(outcome,
                                 fmt::format("it writes {}, and a rehearsal that nobody asked for changes nothing",
                                             path.empty() ? "a file" : "`" + path + "`"),
                                 "`cswbuild check --loader MODULE:FUNCTION` lets it write", Level::note);
    }
    // Code that ships may also reach its live copy on a mount. Only the run in the image can tell.
    const bool is_certain =
        ships && (in_image || !view_.is_mounted(path) || relative_to(path, drafted_.environment().root.native()));
    return {
        .code = Code::read_only,
        .level = is_certain ? Level::error : Level::warning,
        .message = fmt::format("{} writes `{}`, which {}", step_in_words(outcome.step), path,
                               ships ? "is read-only on the workers" : "is on none of the workers' mounts"),
        .hint = "have it write in `/tmp` or on a mount; a folder that it must write in is to be mounted, and not added",
        .details = outcome.details};
  }

  /// The failures that mean the same in either place.
  [[nodiscard]] std::optional<Finding> describe_known_failure(const Outcome& outcome, bool in_image) const {
    if (outcome.failed_for(Cause::structure)) {
      return Finding{
          .code = Code::wrong_batch,
          // On the user node the framework keeps state that a worker gets in other ways.
          .level = in_image || !wanted_.job || wanted_.job->structure.empty() ? Level::error : Level::warning,
          .message = fmt::format("{} would give a worker another kind of batch: {}", step_in_words(outcome.step),
                                 outcome.summary),
          .hint = "pass it all that it depends on as arguments: a worker does not run your script"};
    }
    if (outcome.failed_for(Cause::write) && worker::is_loader(outcome.step) &&
        (wanted_.job || (!in_image && is_read_only(outcome.written)))) {
      return describe_refused_write(outcome, in_image);
    }
    if (wanted_.job && outcome.result == Outcome::Result::hung) {
      return describe_unfinished(outcome, outcome.summary, "raise `loader-timeout`, or set `rehearse` to `false`",
                                 Level::warning);
    }
    if (wanted_.job && outcome.failed_for(Cause::resources)) {
      return describe_unfinished(outcome, "this machine ran short: " + outcome.summary, "the next job tries again",
                                 Level::warning);
    }
    if (wanted_.job && outcome.failed_for(Cause::unpickling)) {
      return Finding{
          .code = Code::fails_in_image,
          .message =
              fmt::format("{} cannot be unpickled on a worker: {}", step_in_words(outcome.step), outcome.summary),
          .hint = "define it and the classes of its arguments in a module that ships, and open files inside it",
          .details = outcome.details};
    }
    return std::nullopt;
  }

  [[nodiscard]] Finding describe_failure_here(const Outcome& outcome) const {
    if (auto known = describe_known_failure(outcome, false)) {
      return *std::move(known);
    }
    const std::string step = step_in_words(outcome.step);
    if (wanted_.job) {
      return {.code = Code::fails_here,
              .message = fmt::format("{} works in the job, but not in a new process, as a worker is: {}", step,
                                     outcome.summary),
              .hint = "pass it all that it depends on as arguments: a worker does not run your script",
              .details = outcome.details};
    }
    const bool has_hung = outcome.result == Outcome::Result::hung;
    return {.code = Code::fails_here,
            .message = fmt::format("{} fails on this machine too, so it says nothing of the {}: {}", step, form(),
                                   outcome.summary),
            .hint = has_hung ? "if it is only slow, raise `--loader-timeout`"
                             : "if the workers need it, make it work in the venv first",
            .details = worker::is_loader(outcome.step) || has_hung ? outcome.details : ""};
  }

  [[nodiscard]] Finding describe_failure_in_image(const Outcome& outcome) const {
    if (auto known = describe_known_failure(outcome, true)) {
      return *std::move(known);
    }
    // The workers may have a network of their own, and an unknown base may have more of a system's files.
    const bool names_system = contains(outcome.summary, "'/etc/") || contains(outcome.summary, "'/usr/");
    const bool is_uncertain =
        wanted_.job && (outcome.failed_for(Cause::network) || (drafted_.draft.base.is_unknown && names_system));
    return {.code = Code::fails_in_image,
            .level = is_uncertain ? Level::warning : Level::error,
            .message = fmt::format("{} works {}, but not in the {}: {}", step_in_words(outcome.step),
                                   wanted_.job ? "in the job" : "on this machine", form(), outcome.summary),
            .hint = fmt::format(
                "{}add what the traceback asks for, with `--add-file`, `--add-library`, `--add-program` or `--env`{}",
                explained_.empty() ? "" : "follow the hints of the other errors first; then ",
                wanted_.job ? "; what your script sets up before it calls the loader does not reach a worker" : ""),
            .details = outcome.details};
  }

  void report_unexplained_values() {
    const worker::Values values = replay_.runtime.empty() ? rehearsal_.record.observation.values : replay_.values;
    const auto& needs = rehearsal_.record.observation.needs;
    const bool has_cause = replay_.runtime.empty()
                               ? std::ranges::count(needs, Need::Weight::influential, &Need::weight) > 0
                               : std::ranges::count(findings_, Code::batch_differs, &Finding::code) > 0;
    if (values == worker::Values::different && !has_cause) {
      findings_.push_back(
          {.code = Code::batch_differs,
           .package = package_of_step(wanted_.loader),
           .message = fmt::format("{} would give a worker other values than it gives on the user node",
                                  step_in_words(wanted_.loader)),
           .hint = "see whether it falls back to something else, or depends on what your script sets up"});
    }
  }

  const Rehearsal& rehearsal_;
  const RehearsalRequest& wanted_;
  const worker::Replay& replay_;
  const BuildRequest& request_;
  const Drafted& drafted_;
  WorkersView view_;
  Findings findings_;
  std::set<std::string> explained_;       ///< The steps that lack something which may make them fail.
  std::map<std::string, bool> accepted_;  ///< By the summary, which every step that meets the same fault has.
  std::set<std::string> told_;
};

}  // namespace

Findings judge_rehearsal(const Rehearsal& rehearsal, const BuildRequest& request, const Drafted& drafted, Memo& memo) {
  const auto& [inputs, observation, replay, packages] = rehearsal.record;
  const bool is_clean = observation.needs.empty() && std::ranges::all_of(observation.outcomes, &Outcome::passed) &&
                        std::ranges::all_of(replay.outcomes, &Outcome::passed) &&
                        observation.values != worker::Values::different && replay.values != worker::Values::different;
  Findings findings = is_clean ? Findings() : Judge(rehearsal, request, drafted, memo).run();
  if (!replay.obstacle.empty()) {
    findings.push_back({.code = Code::not_run_in_image,
                        .level = rehearsal.request.insists_on_runtime ? Level::warning : Level::note,
                        .message = fmt::format("nothing was run in the image, since {}", replay.obstacle),
                        .hint = "name a runtime that works with `--runtime`, or give `--runtime none`"});
  }
  return findings;
}

}  // namespace cswbuild::pipeline
