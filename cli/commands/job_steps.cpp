#include "cli/commands/job_steps.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/commands/repeats.h"
#include "cli/report/conclusion.h"
#include "cli/report/status.h"
#include "pipeline/prestep.h"

namespace cswbuild::cli {
namespace {

/// Whether the rehearsal of the job's loader has found what the live venv would not mend either.
bool fails_in_any_case(const Report& report) {
  return report.rehearsal && report.rehearsal->is_jobs &&
         std::ranges::any_of(report.findings, [](const Finding& finding) {
           return finding.level == Level::error &&
                  (finding.code == Code::needs_network || finding.code == Code::missing_variable ||
                   finding.code == Code::missing_data || finding.code == Code::missing_code ||
                   finding.code == Code::wrong_batch);
         });
}

}  // namespace

bool serve_or_give_way(const cluster::JobRequest& job, const Call& call, const std::function<void()>& step) {
  const std::optional<Error> error = failure_of(step);
  if (!error) {
    return true;
  }
  // With the live venv, a job whose files have changed would run what was not submitted.
  if (!job.is_unflagged || error->code() == Code::file_changed || fails_in_any_case(call.report)) {
    throw Error(*error);
  }
  for (Finding& finding : call.report.findings) {
    finding.level = finding.level == Level::error ? Level::warning : finding.level;
  }
  call.report.findings.push_back(
      {.code = Code::venv_mounted,
       .message =
           fmt::format("the client will mount the live venv, since cswbuild cannot serve this job: {}", error->what()),
       .hint = error->hint()});
  return false;
}

void summarise_step(const cluster::Delivery& delivery, std::string_view lead, const Call& call) {
  if (const auto& rehearsed = call.report.rehearsal;
      rehearsed && (!rehearsed->is_remembered || call.console.verbosity() == Verbosity::verbose)) {
    call.report.summary.push_back("cswbuild: " + describe_rehearsal(*rehearsed));
  }
  say_what_is_new(pipeline::known_as(delivery), call);
  const std::string hushed = hush_repeats(pipeline::known_as(delivery), call);
  if (!lead.empty()) {
    call.report.summary.push_back(fmt::format("{} `{}`; its record is in `{}`{}", lead,
                                              delivery.image + delivery.snapshot, delivery.record,
                                              hushed.empty() ? "" : "; " + hushed));
  }
}

}  // namespace cswbuild::cli
