#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace cswbuild::worker {

/// What `tasks` copies of a loader gave together on one node, each with `cpus` CPUs of its own.
struct Measurement {
  std::uint64_t tasks = 1;
  std::uint64_t cpus = 1;
  double samples_per_second = 0;
  double spread = 0;  ///< The standard deviation of the windows' rates.
  double samples_per_batch = 0;
  std::uint64_t peak_memory = 0;  ///< Of all tasks and their children, in bytes.
};

/// Settings for a job, and its rate if every node gives what the measured one did.
struct JobSize {
  std::uint64_t total_nodes = 1;
  std::uint64_t tasks_per_node = 1;
  std::uint64_t cpus_per_task = 1;
  double samples_per_second = 0;
};

struct Analysis {
  std::vector<Measurement> measurements;
  JobSize estimate;     ///< All available nodes, each with the fewest CPUs that come within a tenth of the best.
  JobSize recommended;  ///< The fewest CPUs that reach the target; without one, or if none do, `estimate`.
  std::optional<double> target_rate;
  bool meets_target = false;
  bool levels_off = false;  ///< More CPUs than those of `estimate` were tried, and did not help.
};

/// `measurement` with the mean and the spread of the windows' `rates`.
Measurement with_rates(Measurement measurement, const std::vector<double>& rates);

/// There must be a measurement, and a node.
Analysis analyze(std::vector<Measurement> measurements, std::uint64_t available_nodes,
                 std::optional<double> target_rate);

}  // namespace cswbuild::worker
