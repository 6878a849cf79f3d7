#include "pipeline/launch.h"

#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/commands/repeats.h"
#include "cli/handover.h"
#include "cli/report/console.h"
#include "cli/report/status.h"
#include "cli/settings/additions.h"
#include "cli/settings/request.h"
#include "cli/settings/sources.h"
#include "cluster/job/command.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// The job's own interpreter knows its venv better than `$VIRTUAL_ENV` does.
Text venv_of_job(const Settings& settings, const Command& job) {
  const auto venv = settings.venv.is_default ? cluster::venv_of_job(job) : std::nullopt;
  return venv ? Text::of(*venv, fmt::format("`{}`", job[cluster::find_job_program(job)])) : settings.venv;
}

pipeline::PrestepRequest prestep_request(const Call& call, const Command& command) {
  const Settings& settings = call.settings;
  const cluster::Site& site = settings.site;
  if (site.defaults_error) {
    throw Error(*site.defaults_error);
  }
  pipeline::PrestepRequest request{.has_base = !settings.base.is_default,
                                   .mount_dirs = site.defaults.mount_dirs,
                                   .python_paths = site.defaults.python_paths,
                                   .script = cluster::script_of_job(command),
                                   .keep_venv_mount = settings.keep_venv_mount.value,
                                   .quiet = call.console.verbosity() == Verbosity::quiet};
  append(request.mount_dirs, site.admin.mount_dirs());
  const VenvRequest venv = venv_request(settings, venv_of_job(settings, command));
  request.image = value_of(settings.image, [&](const std::string& name) { return image_endpoint(settings, name); });
  if (request.image) {
    request.image->source = settings.image.source;
    request.build = {.venv = venv,
                     .excluded = exclusions_of(settings),
                     .allowed = allowances_of(settings),
                     .allowed_secrets = allowed_secrets_of(settings)};
    return request;
  }
  request.build = image_request(settings, venv, settings.base);
  add_outputs(settings, request.build);
  if (request.build.rehearsal) {
    request.build.rehearsal->mounts = named_mounts(settings);  // Unlike `exec`, a job lacks the current folder.
  }
  if (const auto cbcore = site.admin.cbcore_image()) {
    const Text base = Text::of(*cbcore, fmt::format("`{}`: `CBCORE_IMAGE`", site.admin.file.native()));
    request.cbcore = pipeline::Tried<Endpoint>::of([&] { return base_endpoint(settings, base); });
  }
  return request;
}

void start_flagged_job(const cluster::JobRequest& job, const std::vector<std::string>& option_words, const Call& call) {
  require_program(call.operands.front());
  Status status(call.console, call.report);
  const auto [command, delivery, record] =
      pipeline::prepare_job(call.operands, job, prestep_request(call, call.operands), status);
  const std::string hushed = hush_repeats(pipeline::known_as(delivery), call);
  call.report.summary.push_back(fmt::format("starting the job with `{}`; its record is in `{}`{}",
                                            delivery.image + delivery.snapshot, record.native(),
                                            hushed.empty() ? "" : "; " + hushed));
  call.report.successor = cluster::with_adapter(command, option_words, delivery);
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
  Status status(call.console, call.report);
  const cluster::Delivery delivery = pipeline::serve_adapter(job, prestep_request(call, python), status);
  hush_repeats(pipeline::known_as(delivery), call);
  call.report.fields["delivery"] = Json::parse(cluster::answer_to_adapter(delivery));
}

}  // namespace

std::function<void(const Call&)> prepare_pre_step(const Invocation& invocation, Report& /*report*/) {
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
  if (auto job =
          pipeline::look_for_request(invocation.operands, [&] { return load_settings(invocation.flags).venv.value; })) {
    return [job = *std::move(job), &invocation](const Call& call) {
      start_flagged_job(job, invocation.option_words, call);
    };
  }
  try {
    report.successor = cluster::with_adapter(invocation.operands, invocation.option_words, std::nullopt);
  } catch (const Error&) {
    report.successor = {invocation.operands};  // A full disk is no reason to stop a job that asked for nothing.
  }
  return {};
}

}  // namespace cswbuild::cli
