#include "pipeline/restore/restore.h"

#include <fmt/core.h>

#include "cli/commands/image_operand.h"
#include "cli/commands/run_text.h"
#include "cli/report/render.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "cluster/job/worker_report.h"
#include "history/run_json.h"
#include "pipeline/run_record.h"
#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// The hook comes first, since activating the new venv may take cswbuild off `PATH`.
std::string next_steps(const pipeline::Restored& restored, const fs::path& folder) {
  const std::string activation =
      restored.is_conda ? shell_line({"conda", "activate", folder}) : shell_line({"source", folder / "bin/activate"});
  return fmt::format("to run jobs from it: `{}`, and then `{}`",
                     shell_line({"cswbuild", "hook", "install", "--always", "--venv", folder}), activation);
}

/// What it takes to start the old job again, if the operand is a job's.
void report_old_job(const std::string& operand, Report& report) {
  const auto record = pipeline::record_of_run(operand);
  const auto run = record ? pipeline::read_run(*record) : std::nullopt;
  report.fields.update(history::run_fields(run));
  if (!record || !run) {
    return;
  }
  const std::string text = describe_run(*run);
  std::ranges::transform(lines(text), std::back_inserter(report.summary),
                         [](std::string_view line) { return std::string(line); });
  if (!cluster::read_cluster_of_job(record->parent_path())) {
    report.findings.push_back(
        {.code = Code::unstarted_job,
         .message =
             fmt::format("the job of `{}` has not asked for workers, so it may have failed early", record->native()),
         .hint = "to restore another job of that model folder, name that job's `image.json`"});
  }
}

}  // namespace

void restore_command(const Call& call) {
  const Stopwatch time;
  if (call.operands.at(1).empty()) {
    throw Error(Failure::usage, "the folder's name is empty", "name a folder that is new or empty");
  }
  const pipeline::RestoreRequest request{.source = operand_endpoint(call, call.operands.at(0)),
                                         .folder = real_location(call.operands.at(1)),
                                         .python = call.settings.python.value,
                                         .jobs = jobs_of(call.settings)};
  Report& report = call.report;
  Status status(call.console, report);
  const pipeline::Restored restored = pipeline::restore(request, status);
  report.text = request.folder.native() + "\n";
  report.fields.update({{"venv", request.folder.native()},
                        {"python", restored.python},
                        {"files", restored.files},
                        {"size", restored.size},
                        {"sources", restored.editables}});
  report.summary.push_back(fmt::format("done in {}: a {} for Python {}, with {} ({})", human_duration(time.seconds()),
                                       restored.is_conda ? "conda environment" : "venv", restored.python,
                                       count_of(restored.files, "file"), human_size(restored.size)));
  if (!restored.editables.empty()) {
    report.summary.push_back(fmt::format(
        "the code of each editable install is in {}; it has only the files that the workers got, and no `.git`",
        quoted_list(restored.editables)));
  }
  report_old_job(call.operands.at(0), report);
  report.summary.push_back(next_steps(restored, request.folder));
}

}  // namespace cswbuild::cli
