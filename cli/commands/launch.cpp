#include "pipeline/launch.h"

#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/commands/job_request.h"
#include "cli/commands/repeats.h"
#include "cli/commands/worker_reports.h"
#include "cli/handover.h"
#include "cli/report/console.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "cli/settings/sources.h"
#include "cluster/job/command.h"
#include "cluster/job/hook.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// Whether the settings say `always` or, if they are silent or cannot be read, the venv's hook does.
bool counts_every_job(const Assignments& flags, const Command& job) {
  try {
    const auto venv = cluster::venv_of_job(job);
    const bool of_hook = venv && cluster::find_hook(*venv).always;
    try {
      const Switch always = load_settings(flags, venv).always;
      return always.is_default ? of_hook : always.value;
    } catch (const Error&) {
      return of_hook;
    }
  } catch (const Error&) {
    return false;
  }
}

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

/// A job that only `--always` has brought here runs as it would without cswbuild, unless it would fail that way too.
void serve_or_give_way(const cluster::JobRequest& job, const Call& call, const std::function<void()>& serve) {
  try {
    serve();
  } catch (const Error& error) {
    if (!job.is_unflagged || fails_in_any_case(call.report)) {
      throw;
    }
    for (Finding& finding : call.report.findings) {
      finding.level = finding.level == Level::error ? Level::warning : finding.level;
    }
    call.report.findings.push_back(
        {.code = Code::venv_mounted,
         .message =
             fmt::format("the client will mount the live venv, since cswbuild cannot serve this job: {}", error.what()),
         .hint = error.hint()});
  }
}

/// A job says nothing of a rehearsal that it did not have to repeat.
void summarise_rehearsal(const Call& call) {
  if (const auto& rehearsed = call.report.rehearsal;
      rehearsed && (!rehearsed->is_remembered || call.console.verbosity() == Verbosity::verbose)) {
    call.report.summary.push_back("cswbuild: " + describe_rehearsal(*rehearsed));
  }
}

void start_job(const cluster::JobRequest& job, bool always, const std::vector<std::string>& option_words,
               const Call& call) {
  require_program(call.operands.front());
  Command command = call.operands;
  cluster::Briefing briefing;
  serve_or_give_way(job, call, [&] {
    Status status(call.console, call.report);
    auto launch = pipeline::prepare_job(call.operands, job, prestep_request(call, call.operands), status);
    briefing = {.is_unflagged = job.is_unflagged, .always = always, .waits_for_volumes = !launch};
    if (!launch) {
      call.report.findings.clear();  // The pre-step will give them again.
      return;
    }
    const cluster::Delivery& delivery = briefing.delivery.emplace(launch->delivery);
    summarise_rehearsal(call);
    const std::string hushed = hush_repeats(pipeline::known_as(delivery), call);
    call.report.summary.push_back(fmt::format("starting the job with `{}`; its record is in `{}`{}",
                                              delivery.image + delivery.snapshot, launch->record.native(),
                                              hushed.empty() ? "" : "; " + hushed));
    command = std::move(launch->command);
  });
  call.report.successor = cluster::with_adapter(command, option_words, briefing);
}

/// Warns of Python paths that a job has gained since it got its image. It reads few settings, because the job may have
/// left the folder that relative paths in the others start from.
void check_new_paths(const cluster::JobRequest& job, const Command& python, const Call& call) {
  const Settings& settings = call.settings;
  const pipeline::PrestepRequest request{
      .build = {.venv = venv_request(settings, venv_of_job(settings, python)), .excluded = exclusions_of(settings)},
      .keep_venv_mount = settings.keep_venv_mount.value};
  append(call.report.findings, pipeline::check_further_paths(job, request));
}

void deliver_to_running_job(const cluster::JobRequest& job, const Command& python, const Call& call) {
  if (const Switch& always = call.settings.always; job.is_unflagged && !always.is_default && !always.value) {
    return;
  }
  serve_or_give_way(job, call, [&] {
    pipeline::PrestepRequest request = prestep_request(call, python);
    if (job.offers_volumes && !job.has_delivery() && pipeline::needs_snapshot_folder(request)) {
      call.report.fields["needs_volumes"] = true;
      call.report.findings.clear();  // The next call will give them again.
      return;
    }
    request.script = job.script.empty() ? request.script : job.script;
    Status status(call.console, call.report);
    const cluster::Delivery delivery = pipeline::serve_adapter(job, request, status);
    hush_repeats(pipeline::known_as(delivery), call);
    summarise_rehearsal(call);
    call.report.fields["delivery"] = Json::parse(cluster::answer_to_adapter(delivery));
  });
}

/// A job that did not ask for an image must not be stopped by settings that cannot be read.
bool has_sound_settings(const Invocation& invocation) {
  try {
    mutes_of(load_settings(invocation.flags, cluster::venv_of_job(invocation.operands)));
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::function<void(const Call&)> prepare_pre_step(const Invocation& invocation, Report& /*report*/) {
  if (auto question = cluster::parse_report_question(invocation.operands.back())) {
    return [question = *std::move(question)](const Call& call) { tell_job_of_reports(question, call); };
  }
  return [python = Command{invocation.operands.front()},
          job = cluster::parse_adapter_request(invocation.operands.back())](const Call& call) {
    if (job.is_delivered) {
      check_new_paths(job, python, call);
    } else {
      deliver_to_running_job(job, python, call);
    }
  };
}

std::function<void(const Call&)> prepare_launch(const Invocation& invocation, Report& report) {
  const bool always = counts_every_job(invocation.flags, invocation.operands);
  const auto named_venv = [&] { return load_settings(invocation.flags).venv.value; };
  if (auto job = pipeline::look_for_request(invocation.operands, named_venv, always);
      job && (!job->is_unflagged || has_sound_settings(invocation))) {
    return [job = *std::move(job), always, &invocation](const Call& call) {
      start_job(job, always, invocation.option_words, call);
    };
  }
  try {
    report.successor = cluster::with_adapter(invocation.operands, invocation.option_words, {.always = always});
  } catch (const Error&) {
    report.successor = {invocation.operands};  // A full disk is no reason to stop a job that asked for nothing.
  }
  return {};
}

}  // namespace cswbuild::cli
