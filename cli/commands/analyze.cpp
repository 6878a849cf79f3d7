#include <fmt/core.h>

#include <charconv>

#include "cli/commands/analysis_text.h"
#include "cli/commands/commands.h"
#include "cli/commands/worker.h"
#include "cli/report/console.h"
#include "cli/report/report.h"
#include "cli/settings/settings.h"
#include "cluster/job/capture.h"
#include "cluster/job/command.h"
#include "cluster/job/questions.h"
#include "support/fs/temporary.h"
#include "support/text/text.h"
#include "worker/loader/measuring.h"
#include "worker/loader/plan.h"

namespace cswbuild::cli {
namespace {

double measuring_duration(const Settings& settings) {
  const std::string text = settings.duration.value.value_or("");
  double seconds = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), seconds).ptr;
  if (end == text.data() + text.size() && seconds >= 0.1 && seconds <= 3600) {
    return seconds;
  }
  throw Error(Failure::usage, fmt::format("{} is `{}`, which is no duration", settings.duration.source, text),
              "give a number of seconds from 0.1 to 3600");
}

/// Whether the command is a job that would go on to train, so that it must be stopped at its loader.
bool is_whole_job(const Command& command) {
  const auto is_idle = [](const std::string& word) {
    return word == "--validate_only" || word == "--compile_only" || word == "CPU" || word == "GPU";
  };
  const auto venv =
      command.empty() || std::ranges::any_of(command, is_idle) ? std::nullopt : cluster::venv_of_job(command);
  return venv && cluster::find_client(cluster::JobPython::of_venv(*venv), {});
}

std::string loader_plan_of(const Call& call) {
  worker::LoaderPlan plan{.loader = call.settings.loader.value.value_or(""),
                          .params = call.settings.params.value,
                          .command = call.operands,
                          .duration = measuring_duration(call.settings),
                          .timeout = call.settings.loader_timeout.value.value_or(0)};
  const TemporaryDirectory folder;
  if (const auto job = plan.loader.empty() && is_whole_job(plan.command)
                           ? cluster::capture_job(plan.command, folder.path())
                           : std::nullopt) {
    plan.command.clear();
    plan.job_file = job->loader.file;
    plan.python_paths = job->python_paths;
  }
  return worker::encode_plan(plan);
}

worker::MeasuringListener listener_on(Console& console) {
  return {.output = [&](std::string_view line) { console.say(line); },
          .evidence = [&](std::string_view line) { console.say(line, Verbosity::quiet); },
          .measured =
              [&](const worker::Measurement& each) {
                console.say(fmt::format("{}: {} samples/s", describe_tasks(each.tasks, each.cpus),
                                        human_rate(each.samples_per_second)));
              },
          .skipped =
              [&](const worker::Measurement& each) {
                console.say(fmt::format("{}: left out, for want of memory", describe_tasks(each.tasks, each.cpus)));
              }};
}

Finding target_out_of_reach(const worker::Analysis& analysis) {
  return {.code = Code::target_not_reached,
          .message = fmt::format("no setting gives {:.0f} samples/s on {}", analysis.target_rate.value_or(0),
                                 count_of(analysis.estimate.total_nodes, "node")),
          .hint = "raise `--available-nodes`, or make the loader faster"};
}

Json count_or_null(const std::optional<std::uint64_t>& count) { return count ? Json(*count) : Json(); }

Json measurement_json(const worker::Measurement& measurement) {
  return {{"tasks", measurement.tasks},
          {"cpus", measurement.cpus},
          {"samples_per_second", measurement.samples_per_second},
          {"spread", measurement.spread},
          {"samples_per_batch", measurement.samples_per_batch},
          {"num_workers", count_or_null(measurement.num_workers)},
          {"peak_memory", measurement.peak_memory}};
}

Json job_size_json(const worker::JobSize& size, bool is_for_csx) {
  return {{"total_nodes", size.total_nodes},
          {"tasks_per_node", size.tasks_per_node},
          {"cpus_per_task", size.cpus_per_task},
          {"num_workers_per_csx", is_for_csx ? Json(size.workers_per_csx()) : Json()},
          {"num_workers", count_or_null(size.num_workers)},
          {"estimated_samples_per_second", size.samples_per_second}};
}

void report_analysis(const worker::Analysis& analysis, Report& report) {
  report.text = render_analysis(analysis);
  report.fields["measurements"] = json_array(analysis.measurements, measurement_json);
  report.fields["estimate"] = job_size_json(analysis.estimate, analysis.is_for_csx());
  report.fields["recommendation"] = job_size_json(analysis.recommended, analysis.is_for_csx());
  const worker::FirstBatch& first = analysis.measurements.front().first_batch;
  report.fields["first_batch"] = {
      {"imports_seconds", first.imports}, {"loader_seconds", first.making}, {"batch_seconds", first.batch}};
  if (analysis.target_rate) {
    report.fields["target_rate"] = *analysis.target_rate;
    report.fields["meets_target"] = analysis.meets_target;
    if (!analysis.meets_target) {
      report.findings.push_back(target_out_of_reach(analysis));
    }
  }
}

}  // namespace

void analyze_command(const Call& call) {
  const std::string plan = loader_plan_of(call);
  Worker worker = ready_worker(call);
  if (worker.allocation) {
    settle_memory("srun", call, *worker.allocation);
  }
  call.console.say(worker.allocation ? "measuring the loader, once Slurm has reserved a node"
                                     : "measuring the loader on this machine");
  auto measurements =
      worker::measure_loader(on_worker(worker, worker::measuring_command()), plan, listener_on(call.console));

  const auto target = call.settings.target_rate.value;
  report_analysis(worker::analyze(std::move(measurements), call.settings.available_nodes.value.value_or(1),
                                  target ? std::optional(static_cast<double>(*target)) : std::nullopt),
                  call.report);
}

}  // namespace cswbuild::cli
