#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/base.h"
#include "pipeline/request.h"

namespace cswbuild::pipeline {

// What the workers of a user's jobs have reported of each cluster, kept in the history's `clusters.json`. A job
// is noted as it starts, so its reports are found even if it is killed. To lose the file costs only what was known.

/// Notes a job whose workers may yet leave reports in `record`. `client` is the version of its Cerebras client.
void expect_reports(const std::optional<fs::path>& history_folder, const fs::path& record, const std::string& client);

/// Keeps the reports that have come since, so that they outlast their model folders.
void collect_reports(const std::optional<fs::path>& history_folder);

/// What is known of the workers that a build is for.
struct KnownWorkers {
  std::shared_ptr<const base::ReportedSystem> system;  ///< The cluster's own, on which a snapshot runs. It may be null.
  std::optional<std::string> home;                     ///< Unset too if the report may be out of date.
};

/// From the latest reports of the request's cluster or, if it names none, of the only cluster that is known.
KnownWorkers recall_workers(const BuildRequest& request, const scanner::Environment& venv);

/// The output that holds the latest snapshot of which that cluster's workers have reported.
std::optional<fs::path> output_of_reported_snapshot(const BuildRequest& request);

}  // namespace cswbuild::pipeline
