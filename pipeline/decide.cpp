#include "pipeline/decide.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/libraries.h"
#include "pipeline/final_checks.h"
#include "pipeline/rehearsal/submitted.h"
#include "support/finally.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

/// Drafts again until the review has no further choices.
Drafted draft_until_settled(const Inputs& inputs, Reviewer& reviewer, Review& review, Session& session,
                            const std::function<void(const Drafted&)>& see_first) {
  for (bool is_first = true;; is_first = false) {
    session.observer.begin("planning the image");
    Drafted drafted = make_draft(inputs, review.choices, session.workspace);
    if (is_first) {
      see_first(drafted);
    }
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

/// The cluster may have been upgraded since its workers reported, and only the running job can ask it.
void require_cluster_asked(const Inputs& inputs, const BuildRequest& request, Findings findings) {
  apply_allowances(request.allowed, findings);
  if (request.workers.can_ask_cluster && inputs.base.is_reported() &&
      std::ranges::any_of(findings, check::may_rest_on_report)) {
    throw Error(Failure::checks, "the cluster must be asked for its version", "", Code::cluster_unasked);
  }
}

}  // namespace

Decision decide(Inputs inputs, const BuildRequest& request, Session& session) {
  Reviewer reviewer(inputs, request, session);
  Review review;
  Drafted drafted;
  cluster::FileStamp stamp;
  const auto take_stamp = [&](const Drafted& first) {
    if (const auto& job = request.job; job && job->stamp.files.empty()) {
      stamp = stamp_of(first.draft, job->model_dir);
    } else if (job) {
      require_files_as_stamped(first.draft, job->model_dir, stamp = job->stamp);
    }
  };
  finally(
      [&] {
        review = reviewer.first_choices(request.inherited);
        drafted = draft_until_settled(inputs, reviewer, review, session, take_stamp);
      },
      [&] {
        review.choices.packages ? report_packages(review, request, session)
                                : report_own_packages(inputs.scan, request, session);
      });
  drafted = replace_gpu_code(std::move(drafted), request.cpu_only, session.workspace);
  session.report(check_final_draft(drafted, review, request, session));
  require_cluster_asked(inputs, request, session.findings);
  return {std::move(drafted), std::move(inputs.destinations), review.mend, stamp};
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
