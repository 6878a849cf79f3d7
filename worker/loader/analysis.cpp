#include "worker/loader/analysis.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace cswbuild::worker {
namespace {

/// Smaller differences are as likely to be noise.
constexpr double share_of_best_rate = 0.9;

JobSize on_nodes(const Measurement& measurement, std::uint64_t nodes) {
  return {nodes, measurement.tasks, measurement.cpus, measurement.samples_per_second * static_cast<double>(nodes),
          measurement.num_workers};
}

/// Fewer CPUs come first, then fewer nodes, then the higher rate. Where each task is a worker that the cluster must
/// find room for, fewer tasks come before the rate.
auto cost_of(const JobSize& size, bool is_for_csx) {
  return std::tuple(size.total_nodes * size.tasks_per_node * size.cpus_per_task, size.total_nodes,
                    is_for_csx ? size.tasks_per_node : 0, -size.samples_per_second);
}

std::optional<JobSize> least_that_gives(double rate, const std::vector<Measurement>& measurements,
                                        std::uint64_t most_nodes) {
  std::optional<JobSize> least;
  for (const Measurement& measurement : measurements) {
    const double nodes = rate > 0 ? std::ceil(rate / measurement.samples_per_second) : 1;
    if (nodes <= static_cast<double>(most_nodes)) {
      const JobSize size = on_nodes(measurement, static_cast<std::uint64_t>(nodes));
      least = least && cost_of(*least, measurement.is_for_csx) <= cost_of(size, measurement.is_for_csx) ? *least : size;
    }
  }
  return least;
}

}  // namespace

Measurement with_rates(Measurement measurement, const std::vector<double>& rates) {
  const auto count = static_cast<double>(rates.size());
  double mean = 0;
  for (const double rate : rates) {
    mean += rate / count;
  }
  double squares = 0;
  for (const double rate : rates) {
    squares += (rate - mean) * (rate - mean);
  }
  measurement.samples_per_second = mean;
  measurement.spread = count > 1 ? std::sqrt(squares / (count - 1)) : 0;
  return measurement;
}

Analysis analyze(std::vector<Measurement> measurements, std::uint64_t available_nodes,
                 std::optional<double> target_rate) {
  const Measurement best = std::ranges::max(measurements, {}, &Measurement::samples_per_second);
  const JobSize node =
      least_that_gives(best.samples_per_second * share_of_best_rate, measurements, 1).value_or(on_nodes(best, 1));
  const JobSize estimate{available_nodes, node.tasks_per_node, node.cpus_per_task,
                         node.samples_per_second * static_cast<double>(available_nodes), node.num_workers};
  const auto enough = target_rate ? least_that_gives(*target_rate, measurements, available_nodes) : std::nullopt;
  const bool levels_off = std::ranges::any_of(measurements, [&](const Measurement& other) {
    return other.tasks * other.cpus > node.tasks_per_node * node.cpus_per_task;
  });
  return {.measurements = std::move(measurements),
          .estimate = estimate,
          .recommended = enough.value_or(estimate),
          .target_rate = target_rate,
          .meets_target = enough.has_value(),
          .levels_off = levels_off};
}

}  // namespace cswbuild::worker
