#include "pipeline/review.h"

#include <algorithm>

#include "check/base_python.h"
#include "contents/wheels/choice.h"
#include "pipeline/rehearsal/memory.h"
#include "resolver/download.h"

namespace cswbuild::pipeline {
namespace {

bool has_errors(const Findings& findings) { return std::ranges::count(findings, Level::error, &Finding::level) > 0; }

std::vector<const RehearsalRequest*> rehearsals_of(const BuildRequest& request) {
  std::vector<const RehearsalRequest*> all;
  for (const auto* wanted : {&request.rehearsal, &request.job_rehearsal}) {
    if (*wanted) {
      all.push_back(&**wanted);
    }
  }
  return all;
}

void note_gains(const additions::Request& before, const additions::Request& after, Mend& mend) {
  std::ranges::set_difference(after.programs, before.programs, std::inserter(mend.programs, mend.programs.end()));
  std::ranges::set_difference(after.libraries, before.libraries, std::inserter(mend.libraries, mend.libraries.end()));
  for (const auto& file : after.files) {
    if (!before.files.contains(file)) {
      mend.files.insert(file.first);
    }
  }
}

/// Compares the installed files with the published wheels, which shows the edits that an edited RECORD hides.
resolver::Verification verify(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                              const resolver::Resolution& origins, const BuildRequest& request, Session& session) {
  session.observer.begin("verifying");
  Workspace& workspace = session.workspace;
  resolver::Downloader downloader(environment, interpreter, request.resolve, workspace.cache, workspace.memo);
  return resolver::verify(environment, interpreter, origins, downloader, workspace.cache, workspace.memo,
                          workspace.jobs);
}

}  // namespace

Reviewer::Reviewer(const Inputs& inputs, const BuildRequest& request, Session& session)
    : inputs_(inputs),
      request_(request),
      session_(session),
      sources_{inputs.scan,
               inputs.interpreter,
               inputs.base.facts,
               {inputs.scan->python, session.workspace.memo, session.workspace.jobs}} {}

Review Reviewer::first_choices(std::set<std::string> inherited) {
  Workspace& workspace = session_.workspace;
  const auto packages = std::make_shared<const Selection>(
      select_packages(sources_, {request_.excluded, inherited, request_.cpu_only}, workspace));
  const scanner::Environment& environment = *packages->environment;
  Review review{
      .choices = {.packages = packages, .additions = request_.additions, .allowed_secrets = request_.allowed_secrets},
      .inherited = std::move(inherited)};

  resolver::ResolveOptions asking = request_.resolve;
  asking.answers_needed = request_.verify || request_.source == contents::Source::wheels;
  review.origins = std::make_shared<OriginLookup>(packages->environment, asking, inputs_.interpreter,
                                                  inputs_.base.facts.target, workspace, session_.observer);
  if (request_.resolve.require_published) {
    review.origins->answers();  // If no index answers, the build fails now, and not after the rehearsal.
  }
  if (request_.verify) {
    review.verification = verify(environment, inputs_.interpreter, review.origins->answers(), request_, session_);
  }
  if (request_.source == contents::Source::wheels) {
    contents::WheelChoice wheels =
        contents::choose_all_wheels(environment, target_for_wheels(), wheel_supply(review), workspace);
    review.choices.wheels = std::move(wheels.installs);
    review.wheel_findings = std::move(wheels.findings);
  }
  return review;
}

Review Reviewer::review(const Drafted& drafted, Review earlier) {
  Review review = std::move(earlier);
  check::LibraryVerdict libraries = check_libraries(drafted, review);
  review.library_faults = std::move(libraries.findings);
  review.is_settled = true;
  const std::vector<const RehearsalRequest*> wanted = rehearsals_of(request_);
  if (review.rehearsals.empty()) {
    review = with_libraries_and_wheels(std::move(libraries), std::move(review));
  }
  if (review.is_settled && review.rehearsals.size() < wanted.size()) {
    const RehearsalRequest& next = *wanted[review.rehearsals.size()];
    review = rehearse_and_choose(drafted, next, std::move(review));
    review.is_settled = review.is_settled && review.rehearsals.size() == wanted.size();
  }
  return review.is_settled ? with_expected_mend(std::move(review)) : review;
}

Review Reviewer::with_expected_mend(Review review) const {
  if (const auto& job = request_.job; job && review.mend != job->expected && job->expected != Mend()) {
    additions::Request& added = review.choices.additions;
    review.mend = job->expected;
    added.programs.insert(review.mend.programs.begin(), review.mend.programs.end());
    added.libraries.insert(review.mend.libraries.begin(), review.mend.libraries.end());
    for (const std::string& file : review.mend.files) {
      added.files.emplace(file, file);
    }
    review.is_settled = false;
  }
  return review;
}

/// The choices that need none of the user's code to run.
Review Reviewer::with_libraries_and_wheels(check::LibraryVerdict libraries, Review review) const {
  if (request_.makes_only_a_snapshot()) {
    libraries.loaded_by_inherited.merge(libraries.loaded_by_own);  // Its user cannot choose the base.
  }
  if (std::set<std::string>& added = review.choices.additions.libraries;
      !std::ranges::includes(added, libraries.loaded_by_inherited)) {
    std::ranges::set_difference(libraries.loaded_by_inherited, added,
                                std::inserter(review.choices.additions.linked, review.choices.additions.linked.end()));
    added.merge(libraries.loaded_by_inherited);
    review.is_settled = false;
  }
  if (review.is_settled && request_.source == contents::Source::automatic) {
    review = with_swapped_wheels(std::move(review));
  }
  // A rehearsal that was asked for finds out first which of them are loaded.
  if (std::set<std::string>& added = review.choices.additions.libraries;
      review.is_settled && request_.adds_wanted_libraries && !request_.rehearsal &&
      !std::ranges::includes(added, libraries.wanted)) {
    review.choices.additions.linked.insert(libraries.wanted.begin(), libraries.wanted.end());
    added.merge(libraries.wanted);
    review.is_settled = false;
  }
  return review;
}

check::LibraryVerdict Reviewer::check_libraries(const Drafted& drafted, const Review& review) const {
  return check::check_libraries(drafted.draft.bundles, drafted.draft.base, drafted.environment(),
                                drafted.packages->exclusions, drafted.interpreter, exercised_by(review.rehearsals),
                                session_.workspace);
}

contents::WheelSupply Reviewer::wheel_supply(const Review& review) const {
  contents::WheelSupply supply{
      .resolution = review.origins->full_answers(),
      .require_wheels = request_.resolve.require_published,
      .verified_edits = review.verification ? review.verification->hidden_edits : scanner::Edits()};
  session_.observer.begin("fetching wheels");
  if (std::ranges::any_of(supply.resolution.packages, [](const auto& named) { return !named.second.files.empty(); })) {
    const auto downloader =
        std::make_shared<resolver::Downloader>(*review.choices.packages->environment, inputs_.interpreter,
                                               request_.resolve, session_.workspace.cache, session_.workspace.memo);
    supply.fetch = [downloader](const resolver::PublishedFile& file) { return downloader->fetch(file); };
  }
  return supply;
}

/// Wheels must fit the base. If that has another Python or architecture than the venv, which is an error that the user
/// may have allowed, they must fit the venv instead, as the bytecode and the other packages do.
const pyspec::Target& Reviewer::target_for_wheels() const {
  const pyspec::Target& own = inputs_.interpreter.target;
  return check::check_base_python(inputs_.base, own).empty() ? inputs_.base.facts.target : own;
}

/// First swaps a published wheel in for each package that cannot run on the base. In later rounds, it takes back the
/// swaps that did not help.
Review Reviewer::with_swapped_wheels(Review review) const {
  contents::WheelChoice wheels{review.choices.wheels, std::move(review.wheel_findings)};
  if (review.faults_before_swaps) {
    review.is_settled = !contents::undo_failed_swaps(wheels, review.library_faults);
  } else if (has_errors(review.library_faults)) {
    wheels = contents::choose_swaps(review.library_faults, *review.choices.packages->environment, target_for_wheels(),
                                    wheel_supply(review), session_.workspace);
    review.faults_before_swaps = review.library_faults;
    review.is_settled = wheels.installs.empty();
  }
  if (!review.is_settled) {
    review.choices.additions = request_.additions;  // The next review finds the libraries for the new files.
  }
  review.choices.wheels = std::move(wheels.installs);
  review.wheel_findings = std::move(wheels.findings);
  return review;
}

/// Runs the user's code on this machine. With `--inherit needed`, the choices start again if it imported further
/// outside packages. With `--add-needed`, the libraries and programs that it lacked are added.
Review Reviewer::rehearse_and_choose(const Drafted& drafted, RehearsalRequest wanted, Review review) {
  wanted.workers_home = wanted.job ? inputs_.workers_home.value_or("") : "";
  const Rehearsal& rehearsal =
      review.rehearsals.emplace_back(rehearse_here(wanted, request_, review.inherited, drafted, session_));
  if (std::set<std::string> inherited = review.inherited; inherited.contains("needed")) {
    inherited.merge(needed_packages(rehearsal, drafted.packages->outside, session_.workspace.memo));
    if (inherited != review.inherited) {
      remember(rehearsal, session_.workspace.cache);
      Review anew = first_choices(std::move(inherited));
      anew.mend.inherited = wanted.job ? anew.inherited : review.mend.inherited;
      return anew;
    }
  }
  // A library that the code did not load is no longer an error.
  check::LibraryVerdict libraries = check_libraries(drafted, review);
  review.library_faults = std::move(libraries.findings);
  if (wanted.add_needed) {
    additions::Request more = with_needed_additions(review.choices.additions, rehearsal);
    more.libraries.merge(libraries.wanted);
    review.is_settled = more == review.choices.additions;
    if (wanted.job) {
      note_gains(review.choices.additions, more, review.mend);
    }
    review.choices.additions = std::move(more);
  }
  return review;
}

}  // namespace cswbuild::pipeline
