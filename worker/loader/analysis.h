#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace cswbuild::worker {

/// Where the seconds to a loader's first batch went.
struct FirstBatch {
  double imports = 0;
  double making = 0;  ///< The call of the function that returns the loader.
  double batch = 0;
};

/// What `tasks` copies of a loader gave together on one node, each with `cpus` CPUs of its own.
struct Measurement {
  std::uint64_t tasks = 1;
  std::uint64_t cpus = 1;
  double samples_per_second = 0;
  double spread = 0;  ///< The standard deviation of the windows' rates.
  double samples_per_batch = 0;
  std::uint64_t peak_memory = 0;             ///< Of all tasks and their children, in bytes.
  std::optional<std::uint64_t> num_workers;  ///< Set if the loader is a PyTorch `DataLoader`.
  FirstBatch first_batch;                    ///< Of the first task.
  bool is_for_csx = false;  ///< Whether the job's client is of release 2.0 or later. A task is then one of its workers.
};

/// Settings for a job, and its rate if every node gives what the measured one did.
struct JobSize {
  std::uint64_t total_nodes = 1;
  std::uint64_t tasks_per_node = 1;
  std::uint64_t cpus_per_task = 1;
  double samples_per_second = 0;
  std::optional<std::uint64_t> num_workers;

  /// For a job of release 2.0 or later, whose available nodes all feed one system.
  [[nodiscard]] std::uint64_t workers_per_csx() const { return total_nodes * tasks_per_node; }
};

struct Analysis {
  std::vector<Measurement> measurements;
  JobSize estimate;     ///< All available nodes, each with the fewest CPUs that come within a tenth of the best.
  JobSize recommended;  ///< The fewest CPUs that reach the target; without one, or if none do, `estimate`.
  std::optional<double> target_rate;
  bool meets_target = false;
  bool levels_off = false;  ///< More CPUs than those of `estimate` were tried, and did not help.

  [[nodiscard]] bool is_for_csx() const { return measurements.front().is_for_csx; }
};

/// `measurement` with the mean and the spread of the windows' `rates`.
Measurement with_rates(Measurement measurement, const std::vector<double>& rates);

/// There must be a measurement, and a node.
Analysis analyze(std::vector<Measurement> measurements, std::uint64_t available_nodes,
                 std::optional<double> target_rate);

}  // namespace cswbuild::worker
