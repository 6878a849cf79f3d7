#pragma once

#include <string>
#include <vector>

#include "cluster/job/worker_report.h"
#include "pipeline/image_summary.h"

namespace cswbuild::pipeline {

/// What a job gave its workers to run.
struct Submitted {
  std::string name;  ///< The image's, or the snapshot's path.
  bool is_snapshot = false;
  std::optional<std::string> image_id;  ///< Unset where the image could not be read.

  static Submitted of_image(std::string name, const registry::ImageConfig& config);

  enum class Match { same, other, unknown };
  [[nodiscard]] Match match(const cluster::WorkerReport& report) const;

  /// What a worker ran: by the submitted name if it ran that, and else as it knows itself.
  [[nodiscard]] std::string name_of_run(const cluster::WorkerReport& report) const;
};

struct WorkerVerdict {
  std::string line;   ///< What the workers ran. Empty if there is no report, or if a finding says that.
  Findings findings;  ///< One for each other thing that was run, and for each traceback.
};

WorkerVerdict judge_workers(const std::vector<cluster::ReportFile>& files, const Submitted& submitted);

}  // namespace cswbuild::pipeline
