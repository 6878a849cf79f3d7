#include "pipeline/launch.h"

#include <unistd.h>

#include "cli/beside.h"
#include "cli/commands/commands.h"
#include "cli/commands/job_request.h"
#include "cli/commands/job_steps.h"
#include "cli/handover.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "cli/settings/sources.h"
#include "cluster/job/command.h"
#include "cluster/job/hook.h"
#include "pipeline/job_record.h"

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

/// Returns the job's command, which may have other options now.
Command take_packages_first(const cluster::JobRequest& job, const pipeline::PrestepRequest& request, const Call& call,
                            cluster::Briefing& briefing) {
  Status status(call.console, call.report);
  std::optional<pipeline::Launch> launch = pipeline::prepare_job(call.operands, job, request, status);
  if (!launch) {
    call.report.findings.clear();  // The pre-step will give them again.
    return call.operands;
  }
  summarise_step(briefing.delivery.emplace(launch->delivery), "starting the job with", call);
  return std::move(launch->command);
}

void start_job(cluster::JobRequest job, bool always, const std::vector<std::string>& option_words, const Call& call) {
  require_program(call.operands.front());
  Command command = call.operands;
  job.command = pipeline::command_for_record(command);
  cluster::Briefing briefing{.started_ns = now_ns(), .is_flagged = !job.is_unflagged};
  const bool is_served = serve_or_give_way(job, call, [&] {
    const pipeline::PrestepRequest request = prestep_request(call, command);
    if (!pipeline::can_start_at_once(command, job)) {
      command = take_packages_first(job, request, call, briefing);
      return;
    }
    job.script = request.script.value_or("");
    job.started_ns = briefing.started_ns;
    briefing.socket = start_beside_job(option_words, command.front(), {.process = ::getpid(), .job = job});
    briefing.checked_file =
        job.is_unflagged || job.debug_args_option.empty() ? fs::path() : fs::absolute(job.debug_args_option);
    call.report.findings.clear();  // The pre-step reads the settings too, and says what is wrong with them.
  });
  briefing.always = always && is_served;
  call.report.successor = cluster::with_adapter(command, option_words, briefing);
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
