#pragma once

#include "cli/commands/commands.h"
#include "cluster/job/worker_report.h"
#include "pipeline/worker_verdict.h"

namespace cswbuild::cli {

/// For a job that is running or ending: says what is new in its workers' reports.
void tell_job_of_reports(const cluster::ReportQuestion& question, const Call& call);

/// For `inspect`: adds the reports in a job's record folder to the text and the JSON.
void show_worker_reports(const fs::path& record, const pipeline::Submitted& submitted, Report& report);

}  // namespace cswbuild::cli
