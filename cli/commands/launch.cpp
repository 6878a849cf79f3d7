#include <fmt/chrono.h>

#include <ctime>
#include <random>

#include "cli/commands.h"
#include "cli/commands/prestep.h"
#include "cli/handover.h"
#include "cli/report/report.h"
#include "support/json.h"
#include "support/temporary.h"
#include "support/text.h"

namespace cswbuild::cli {
namespace {

constexpr int launch_record_schema = 1;

/// Each launch has its own, since the tasks of a job array may share a model folder and start in the same second.
fs::path make_launch_folder(const fs::path& model_dir, const std::tm& started) {
  std::random_device random;
  const fs::path folder = model_dir / "cswbuild" / fmt::format("{:%Y%m%dT%H%M%SZ}-{:08x}", started, random());
  make_directories(folder);
  return folder;
}

/// The command line is left out, since it may hold a secret.
std::string launch_record(const Delivery& delivery, const std::tm& started) {
  Json record{{"schema", launch_record_schema},
              {"started", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", started)},
              {"client", delivery.client.version}};
  if (const auto& image = delivery.image) {
    record["image"] = *image;
    record["digest"] = image->substr(image->rfind('@') + 1);
  } else {
    record["mount_dirs"] = delivery.mounts.mount_dirs;
    record["python_paths"] = delivery.mounts.python_paths;
  }
  for (const char* variable : {"SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"}) {
    if (const auto value = environment_variable(variable)) {
      record[to_lower(variable)] = *value;
    }
  }
  return to_text(record, 2) + "\n";
}

}  // namespace

void launch_command(const Call& call) {
  const auto flagged = cluster::find_flagged_job(call.operands);
  if (!flagged) {
    call.report.successor = call.operands;
    return;
  }
  require_program(call.operands.front());
  const Delivery delivery = run_prestep(*flagged, call);

  const std::tm started = fmt::gmtime(std::time(nullptr));
  const fs::path folder = make_launch_folder(flagged->model_dir(), started);
  cluster::DerivedJob derived = cluster::derive_job(*flagged, delivery.client, delivery.image, folder);
  write_file(folder / "image.json", launch_record(delivery, started));

  Report& report = call.report;
  append(report.findings, std::move(derived.findings));
  report.summary.push_back(fmt::format(
      "starting the job with {}; its debug args are in `{}`",
      quoted_list(delivery.image ? std::vector{*delivery.image} : delivery.mounts.python_paths), folder.native()));
  report.successor = derived.job.with_more("mount_dirs", delivery.mounts.mount_dirs)
                         .with_more("python_paths", delivery.mounts.python_paths)
                         .command();
}

bool launch_passes_through(const std::vector<std::string>& operands) { return !cluster::find_flagged_job(operands); }

}  // namespace cswbuild::cli
