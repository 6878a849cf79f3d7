#include <unistd.h>

#include "cli/beside.h"
#include "cli/commands/commands.h"
#include "cli/commands/job_request.h"
#include "cli/commands/job_server.h"
#include "cli/commands/job_steps.h"
#include "cli/commands/worker_reports.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "pipeline/prestep.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// Warns of Python paths that a job has gained since it got its image. It reads few settings, because the job may have
/// left the folder that relative paths in the others start from.
void check_new_paths(const cluster::JobRequest& job, const Command& python, const Call& call) {
  const Settings& settings = call.settings;
  const pipeline::PrestepRequest request{
      .build = {.venv = venv_request(settings, venv_of_job(settings, python)), .excluded = exclusions_of(settings)},
      .keep_venv_mount = settings.keep_venv_mount.value};
  append(call.report.findings, pipeline::check_further_paths(job, request));
}

/// The adapter of release 0.2 waits for one answer, and knows of no socket.
void answer_released_adapter(const cluster::JobRequest& job, const Command& python, const Call& call) {
  if (job.is_delivered) {
    check_new_paths(job, python, call);
    return;
  }
  pipeline::Prestep prestep(prestep_request(call, python), ::getppid());
  Status status(call.console, call.report);
  prestep.deliver(job, status);
  summarise_step(held(prestep.delivery()), "", call);
  call.report.fields["delivery"] = Json::parse(cluster::answer_to_adapter(held(prestep.delivery())));
}

}  // namespace

std::function<void(const Call&)> prepare_pre_step(const Invocation& invocation, Report& /*report*/) {
  const std::string& program = invocation.operands.front();
  const std::string& request = invocation.operands.back();
  if (auto question = cluster::parse_report_question(request)) {
    return [question = *std::move(question)](const Call& call) { tell_job_of_reports(question, call); };
  }
  if (auto order = cluster::ServingOrder::parse(request)) {
    return [order = *std::move(order), &program, &invocation](const Call& call) {
      if (order.has_socket) {
        serve_job(order, program, call);
      }
      call.report.fields["socket"] = start_beside_job(invocation.option_words, program, order);
      call.report.findings.clear();  // The pre-step reads the settings too, and says what is wrong with them.
    };
  }
  return [&program, job = cluster::parse_adapter_request(request)](const Call& call) {
    answer_released_adapter(job, {program}, call);
  };
}

}  // namespace cswbuild::cli
