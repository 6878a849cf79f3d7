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
  std::vector<Row> rows;
  for (const worker::Measurement& each : measurements) {
    const double bar = best > 0 ? std::round(longest_rate_bar * each.samples_per_second / best) : 0;
    rows.push_back({std::to_string(each.tasks), std::to_string(each.cpus), human_rate(each.samples_per_second),
                    human_rate(each.spread), human_size(each.peak_memory),
                    std::string(static_cast<std::size_t>(bar), '#')});
  }
  return render_table(
      {{"TASKS", true}, {"CPUS/TASK", true}, {"SAMPLES/S", true}, {"SPREAD", true}, {"MEMORY", true}, {""}},
      std::move(rows));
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
  const worker::JobSize& recommended = analysis.recommended;
  std::string text = measurement_table(analysis.measurements);
  text += fmt::format("\nSamples in a batch: {:.0f}.\n", analysis.measurements.front().samples_per_batch);
  if (analysis.levels_off) {
    text += fmt::format("The rate levels off at {}. If a lock or a file server holds it, more nodes may not help.\n",
                        describe_tasks(estimate.tasks_per_node, estimate.cpus_per_task));
  }
  text += fmt::format("Estimate for {}: {} samples/s, if each gives what this one did.\n",
                      count_of(estimate.total_nodes, "node"), human_rate(estimate.samples_per_second));
  return text + fmt::format("\n{}\n  --total-nodes={} --tasks-per-node={} --cpus-per-task={}\n",
                            recommendation_heading(analysis), recommended.total_nodes, recommended.tasks_per_node,
                            recommended.cpus_per_task);
}

}  // namespace cswbuild::cli
