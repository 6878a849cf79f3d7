#include "pipeline/final_checks.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/assumptions.h"
#include "check/base_python.h"
#include "check/files.h"
#include "check/requirements.h"
#include "check/run_time.h"
#include "contents/wheels/choice.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

Findings describe_needed_additions(const Rehearsal& rehearsal, const std::vector<contents::Addition>& additions) {
  std::vector<std::string> names;
  for (const contents::Addition& addition : additions) {
    if (!rehearsal.additions_at_start.contains(addition.name)) {
      names.push_back(addition.name);
    }
  }
  // A name that ends in `.so` is usually a plug-in's. Those go last, since a long list is printed only in part.
  std::ranges::stable_partition(names, [](const std::string& name) { return !name.ends_with(".so"); });
  if (names.empty() && rehearsal.request.is_in_job) {
    return {};
  }
  return {{.code = Code::added,
           .message = fmt::format("`--add-needed` ships {}", names.empty() ? "nothing" : quoted_list(names)),
           .hint = "`cswbuild inspect` lists an image's additions"}};
}

Findings describe_wheels(const Review& review) {
  Findings findings = review.wheel_findings;
  // Why a package got no wheel is of no interest once the rehearsal has shown that it runs without one.
  std::erase_if(findings, [&](const Finding& finding) {
    return !review.rehearsals.empty() && finding.code == Code::not_swapped &&
           std::ranges::none_of(review.library_faults, [&](const Finding& fault) {
             return fault.level == Level::error && fault.package == finding.package;
           });
  });
  if (const auto& faults = review.faults_before_swaps) {
    append(findings, contents::describe_swaps(review.choices.wheels, *faults));
  }
  return findings;
}

/// The checks that read the draft, and run none of the user's code.
Findings check_contents(const Drafted& drafted, Workspace& workspace) {
  const scanner::Environment& environment = drafted.environment();
  const imagebuild::Draft& draft = drafted.draft;
  base::ImageFiles image(draft.base, draft.host_layers, draft.bundles);
  Findings findings = check::check_links(environment, draft.bundles);
  append(findings, check::check_requirements(environment, drafted.packages->exclusions, drafted.packages->outside,
                                             drafted.interpreter, draft.base.facts));
  append(findings, check::check_scripts(draft.bundles, image, workspace.memo));
  append(findings, check::check_venv_paths(environment, draft.bundles, workspace));
  append(findings, check::check_activation(environment, draft.additions, workspace.memo));
  append(findings, check::check_activation(drafted.activation, environment, draft.additions));
  append(findings, check::check_left_out(drafted.left_out, draft.additions));
  return findings;
}

/// What a snapshot or a job's image brings along unasked, and what a snapshot takes for granted.
Findings describe_unasked(const Drafted& drafted, const Review& review, const BuildRequest& request,
                          Workspace& workspace) {
  Findings findings;
  std::vector<std::string> brought;
  std::ranges::transform(review.choices.additions.linked, std::back_inserter(brought),
                         [](const std::string& library) { return std::string(name_of(library)); });
  if (!brought.empty()) {
    findings.push_back(
        {.code = Code::added,
         .message = fmt::format("the {} brings {} from this machine",
                                request.makes_only_a_snapshot() ? "snapshot" : "image", quoted_list(brought)),
         .hint = "a worker that has a library of the same name uses its own"});
  }
  if (const imagebuild::Draft& draft = drafted.draft; draft.base.is_unknown && !draft.base.is_reported()) {
    findings.push_back(
        check::describe_assumptions(draft.bundles, draft.base, !drafted.environment().own_python.empty(), workspace));
  }
  return findings;
}

}  // namespace

Findings check_final_draft(const Drafted& drafted, const Review& review, const BuildRequest& request,
                           Session& session) {
  const Findings of_base = check::check_base_python(drafted.draft.base, drafted.interpreter.target);
  Findings findings = drafted.findings;
  append(findings, of_base);
  append(findings, review.library_faults);
  if (const auto& all = review.rehearsals; !all.empty() && all.front().request.add_needed) {
    append(findings, describe_needed_additions(all.front(), drafted.draft.additions));
  }
  for (const Rehearsal& rehearsal : review.rehearsals) {
    append(findings, conclude_rehearsal(rehearsal, of_base.empty(), request, drafted, session));
  }
  append(findings, describe_wheels(review));
  if (request.makes_only_a_snapshot() || request.adds_wanted_libraries) {
    append(findings, describe_unasked(drafted, review, request, session.workspace));
  }
  append(findings, check_contents(drafted, session.workspace));
  return findings;
}

}  // namespace cswbuild::pipeline
