#include "pipeline/job_record.h"

#include <fmt/chrono.h>

#include <ctime>
#include <random>

#include "history/run_json.h"
#include "pipeline/cluster_memory.h"
#include "support/credentials/command_line.h"
#include "support/fs/temporary.h"
#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {

namespace {

constexpr int launch_record_schema = 1;

std::string hash_of_params(const std::string& path, std::int64_t started_ns) {
  try {
    const std::string hash = to_hex(sha256(*open_file(path)));
    const auto stat = stat_file(path);
    return stat && (started_ns == 0 || stat->ctime_ns <= started_ns) ? hash : "";
  } catch (const Error&) {
    return "";
  }
}

}  // namespace

Command command_for_record(const Command& command) {
  constexpr std::size_t most_bytes = 16 * KiB;
  Command words;
  std::size_t bytes = 0;
  for (std::string& word : command_without_credentials(command)) {
    bytes += word.size() + 1;
    if (bytes > most_bytes) {
      words.emplace_back("...");
      break;
    }
    words.push_back(std::move(word));
  }
  return words;
}

history::Run run_of_job(const cluster::JobRequest& job, std::int64_t started_ns) {
  std::error_code gone;
  history::Run run{.command = command_for_record(job.command),
                   .directory = job.directory.empty() ? fs::current_path(gone).native() : job.directory};
  if (!job.params.empty()) {
    run.params = {job.params, hash_of_params(job.params, started_ns)};
  }
  return run;
}

fs::path record_job(const cluster::JobRequest& job, const history::Run& run, const cluster::Delivery& delivery,
                    fs::path folder, const std::optional<fs::path>& history_folder) {
  const std::tm started = fmt::gmtime(job.started_ns > 0 ? job.started_ns / 1'000'000'000 : std::time(nullptr));
  Json record{{"schema", launch_record_schema},
              {"started", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", started)},
              {"client", job.client.version}};
  record.update(history::run_fields(run));
  if (!delivery.image.empty()) {
    record["image"] = delivery.image;
    record["digest"] = delivery.image.substr(delivery.image.rfind('@') + 1);
  } else {
    record["snapshot"] = delivery.snapshot;
    record["mount_dirs"] = delivery.mount_dirs;
    record["python_paths"] = delivery.python_paths;
  }
  for (const char* variable : {"SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"}) {
    if (const auto value = environment_variable(variable)) {
      record[to_lower(variable)] = *value;
    }
  }
  if (folder.empty()) {
    // The tasks of a job array may share a model folder, and start in the same second.
    folder =
        fs::path(job.model_dir) / "cswbuild" / fmt::format("{:%Y%m%dT%H%M%SZ}-{:08x}", started, std::random_device()());
  }
  make_directories(folder);
  write_file(folder / "image.json", to_text(record, 2) + "\n");
  expect_reports(history_folder, folder, job.client.version);
  return folder;
}

}  // namespace cswbuild::pipeline
