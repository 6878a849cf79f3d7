#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/commands/job_request.h"
#include "cli/handover.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "cluster/job/capture.h"
#include "contents/scaffolding.h"
#include "pipeline/build.h"
#include "pipeline/job_build.h"
#include "support/fs/temporary.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// Whether the venv has no more than a new one has, and none of the user's code was run either.
bool has_nothing_to_check(const Report& report) {
  const bool ran_code = report.rehearsal && (!report.rehearsal->loader.empty() || !report.rehearsal->imports.empty());
  return !ran_code && std::ranges::all_of(held(report.packages), contents::is_seed_package, &pipeline::Package::name);
}

std::string verdict_on(const Report& report, std::size_t allowed) {
  if (has_nothing_to_check(report)) {
    return "inconclusive: the venv is empty; install your packages in it, or name another with `--venv`\n";
  }
  const auto all = static_cast<std::size_t>(std::ranges::count(report.findings, Level::warning, &Finding::level));
  const std::string_view noun = allowed > 0 ? "other warning" : "warning";
  const bool is_open = report.rehearsal && !report.rehearsal->has_batch;
  return fmt::format("{}: {}, {}, {}\n", is_open ? "inconclusive" : "passed",
                     count_of(held(report.packages).size(), "package"),
                     allowed > 0 ? count_of(allowed, "error") + " allowed" : "no errors",
                     all > allowed ? count_of(all - allowed, noun) : fmt::format("no {}s", noun));
}

std::size_t check_command_of_job(const Call& call, Status& status) {
  require_program(call.operands.front());
  pipeline::PrestepRequest request = prestep_request(call, call.operands);
  if (request.image) {
    throw Error(Failure::usage, fmt::format("{} is set, and a check is of the venv", call.settings.image.source),
                "unset it");
  }
  const TemporaryDirectory folder;
  status.begin("running the job up to its loader");
  const auto job = cluster::capture_job(call.operands, folder.path());
  if (!job) {
    throw Error(Failure::usage, "the command ended before it gave the Cerebras client a loader",
                "give the command of a job for `CSX`, or name the loader with `--loader MODULE:FUNCTION`");
  }
  return pipeline::check_job(*job, request, status);
}

void check_command(const Call& call) {
  Status status(call.console, call.report);
  const std::size_t allowed = call.operands.empty()
                                  ? pipeline::check_venv(check_request(call.settings, call.settings.venv), status)
                                  : check_command_of_job(call, status);
  call.report.text = verdict_on(call.report, allowed);
  if (std::ranges::count(call.report.findings, Code::workers_unchecked, &Finding::code) > 0) {
    call.report.text += "not checked: the workers' Python and system libraries, since no `--base` names their image\n";
  }
  call.report.text +=
      call.report.rehearsal
          ? describe_rehearsal(*call.report.rehearsal) + "\n"
          : "nothing was run: rehearse your code with `--import all`, `--loader MODULE:FUNCTION` or `-- COMMAND`\n";
}

}  // namespace

std::function<void(const Call&)> prepare_check(const Invocation& /*invocation*/, Report& /*report*/) {
  return check_command;
}

}  // namespace cswbuild::cli
