#include "pipeline/decide.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/final_checks.h"
#include "support/finally.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

/// Drafts again until the review has no further choices.
Drafted draft_until_settled(const Inputs& inputs, Reviewer& reviewer, Review& review, Session& session) {
  while (true) {
    session.observer.begin("planning the image");
    Drafted drafted = make_draft(inputs, review.choices, session.workspace);
    review = reviewer.review(drafted, review);
    if (review.is_settled) {
      return drafted;
    }
  }
}

void report_packages(const Review& review, const BuildRequest& request, Session& session) {
  const Selection& selection = *review.choices.packages;
  session.packages = {.environment = selection.environment, .origins = review.origins};
  for (const auto& [name, wheel] : review.choices.wheels) {
    session.packages.from_wheels.push_back(name);
  }
  session.report(find_unknown_exclusions(request.excluded, selection));
  session.report(selection.findings);
  if (request.resolve.require_published) {
    session.report(review.origins->take_findings());
  }
  if (const auto& verification = review.verification) {
    session.packages.hidden_edits = verification->hidden_edits;
    session.report(verification->findings);
  }
}

}  // namespace

Decision decide(Inputs inputs, const BuildRequest& request, Session& session) {
  Reviewer reviewer(inputs, request, session);
  Review review;
  Drafted drafted;
  finally(
      [&] {
        review = reviewer.first_choices(request.inherited);
        drafted = draft_until_settled(inputs, reviewer, review, session);
      },
      [&] {
        review.choices.packages ? report_packages(review, request, session)
                                : report_own_packages(inputs.scan, request, session);
      });
  drafted = replace_gpu_code(std::move(drafted), request.cpu_only, session.workspace);
  session.report(check_final_draft(drafted, review, request, session));
  return {std::move(drafted), std::move(inputs.destinations), review.mend};
}

void require_no_errors(const BuildRequest& request, Findings& findings) {
  if (const std::size_t errors = apply_allowances(request.allowed, findings); errors > 0) {
    throw Error(
        Failure::checks,
        fmt::format("the checks found {}{}", count_of(errors, "error"),
                    request.targets.empty() && !request.exported ? "" : ", so nothing was published"),
        "this venv would not work on the workers: follow the hint of each error, or accept it with `--allow CODE`");
  }
}

}  // namespace cswbuild::pipeline
