#include "cli/commands/analysis_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cli/report/render.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

constexpr double longest_rate_bar = 24;

std::string measurement_table(const std::vector<worker::Measurement>& measurements) {
  const double best = std::ranges::max(measurements, {}, &worker::Measurement::samples_per_second).samples_per_second;
  const bool has_workers = measurements.front().num_workers.has_value();
  std::vector<Row> rows;
  for (const worker::Measurement& each : measurements) {
    const double bar = best > 0 ? std::round(longest_rate_bar * each.samples_per_second / best) : 0;
    rows.push_back({std::to_string(each.tasks), std::to_string(each.cpus), human_rate(each.samples_per_second),
                    human_rate(each.spread), human_size(each.peak_memory),
                    std::string(static_cast<std::size_t>(bar), '#')});
    if (has_workers) {
      rows.back().insert(rows.back().begin() + 2, std::to_string(each.num_workers.value_or(0)));
    }
  }
  std::vector<Column> columns{{"TASKS", true},  {"CPUS/TASK", true}, {"SAMPLES/S", true},
                              {"SPREAD", true}, {"MEMORY", true},    {""}};
  if (has_workers) {
    columns.insert(columns.begin() + 2, {"NUM_WORKERS", true});
  }
  return render_table(columns, std::move(rows));
}

std::string describe_first_batch(const worker::FirstBatch& first) {
  return fmt::format("The first batch took {}: {} for imports, {} to make the loader, and {} for the batch itself.\n",
                     human_duration(first.imports + first.making + first.batch), human_duration(first.imports),
                     human_duration(first.making), human_duration(first.batch));
}

/// A job of release 2.0 or later rejects the options of the earlier Slurm scripts.
std::string settings_to_give(const worker::JobSize& size, bool is_for_csx) {
  if (!is_for_csx) {
    return fmt::format("  --total-nodes={} --tasks-per-node={} --cpus-per-task={}\n", size.total_nodes,
                       size.tasks_per_node, size.cpus_per_task);
  }
  std::string text =
      fmt::format("  num_workers_per_csx: {:<4} # in the params, under trainer.init.backend.cluster_config\n",
                  size.workers_per_csx());
  if (size.num_workers) {
    text += fmt::format("  num_workers: {:<12} # in the params, beside the loader's batch_size\n", *size.num_workers);
  }
  return text +
         fmt::format("Each worker then needs {}. A `run.py`, unlike `cszoo`, also takes `--num_workers_per_csx={}`.\n",
                     count_of(size.cpus_per_task, "CPU"), size.workers_per_csx());
}

std::string recommendation_heading(const worker::Analysis& analysis) {
  if (!analysis.target_rate) {
    return "Recommended:";
  }
  if (!analysis.meets_target) {
    return fmt::format("Nothing reaches {:.0f} samples/s. Near the most that these nodes give:", *analysis.target_rate);
  }
  return fmt::format("The least that reaches {:.0f} samples/s, with an estimate of {}:", *analysis.target_rate,
                     human_rate(analysis.recommended.samples_per_second));
}

}  // namespace

std::string describe_tasks(std::uint64_t tasks, std::uint64_t cpus) {
  return fmt::format("{} with {}{}", count_of(tasks, "task"), count_of(cpus, "CPU"), tasks > 1 ? " each" : "");
}

std::string human_rate(double rate) { return fmt::format("{:.{}f}", rate, rate < 10 ? 2 : (rate < 1000 ? 1 : 0)); }

std::string render_analysis(const worker::Analysis& analysis) {
  const worker::JobSize& estimate = analysis.estimate;
  std::string text = measurement_table(analysis.measurements);
  text += fmt::format("\nSamples in a batch: {:.0f}.\n", analysis.measurements.front().samples_per_batch);
  text += describe_first_batch(analysis.measurements.front().first_batch);
  if (analysis.levels_off) {
    text += fmt::format("The rate levels off at {}. If a lock or a file server holds it, more nodes may not help.\n",
                        describe_tasks(estimate.tasks_per_node, estimate.cpus_per_task));
  }
  text += fmt::format("Estimate for {}: {} samples/s, if each gives what this one did.\n",
                      count_of(estimate.total_nodes, "node"), human_rate(estimate.samples_per_second));
  return text + fmt::format("\n{}\n{}", recommendation_heading(analysis),
                            settings_to_give(analysis.recommended, analysis.is_for_csx()));
}

}  // namespace cswbuild::cli
