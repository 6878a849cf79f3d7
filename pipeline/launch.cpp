#include "pipeline/launch.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include <ctime>
#include <random>

#include "cluster/job/command.h"
#include "cluster/job/hook.h"
#include "cluster/job/questions.h"
#include "pipeline/cluster_memory.h"
#include "support/fs/temporary.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

using cluster::Delivery;
using cluster::JobPython;
using cluster::JobRequest;

constexpr int launch_record_schema = 1;

struct InstalledClient {
  JobPython python;
  cluster::Client client;
};

/// Looks first in the venv of the job's interpreter, whose client will read the debug args whichever venv ships.
InstalledClient find_client_of_job(const Command& command, const VenvRequest& venv, const JobRequest& job) {
  for (const fs::path& path : {cluster::venv_of_job(command).value_or(venv.path), venv.path}) {
    JobPython python = attributed_to(venv.source, [&] { return JobPython::of_venv(path); });
    if (auto client = cluster::find_client(python, job.debug_args_files)) {
      return {std::move(python), *std::move(client)};
    }
  }
  throw Error(Failure::usage,
              fmt::format("the venv `{}` has no Cerebras client to hand an image to", venv.path.native()),
              "install `cerebras_pytorch` in it, or name the job's venv with `--venv`", Code::no_client);
}

bool hook_loads_adapter(const Command& command) {
  const auto venv = cluster::venv_of_job(command);
  return venv && cluster::find_hook(*venv).loads_adapter;
}

/// Refuses options of Python that would keep the adapter out: `-I` and `-E` ignore `PYTHONPATH`, and `-S` the hook too.
void require_adapter_loads(const Command& command) {
  const std::string letters = cluster::isolating_options(command);
  if (letters.empty()) {
    return;
  }
  if (contains(letters, "S") || !hook_loads_adapter(command)) {
    throw Error(Failure::usage,
                fmt::format("`python -{}` would not load what keeps the client from mounting the venv", letters),
                contains(letters, "S") ? "leave that option out, or accept the mount with `--keep-venv-mount`"
                                       : "run `cswbuild hook install`, or leave that option out");
  }
}

/// Returns the folder of the record. Each launch has its own, since the tasks of a job array may share a model folder
/// and start in the same second. The command line is left out, since it may hold a secret.
fs::path record_launch(const JobRequest& job, const Delivery& delivery) {
  const std::tm started = fmt::gmtime(std::time(nullptr));
  Json record{{"schema", launch_record_schema},
              {"started", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", started)},
              {"client", job.client.version}};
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
  std::random_device random;
  const fs::path folder = !job.delivery.record.empty() ? fs::path(job.delivery.record)
                                                       : fs::path(job.model_dir) / "cswbuild" /
                                                             fmt::format("{:%Y%m%dT%H%M%SZ}-{:08x}", started, random());
  make_directories(folder);
  write_file(folder / "image.json", to_text(record, 2) + "\n");
  return folder;
}

/// Nothing if a report of earlier workers would stop the job. The adapter then asks whether the cluster has changed.
std::optional<Delivery> run_prestep_before_job(const JobRequest& job, PrestepRequest request, Observer& observer) {
  request.build.workers.can_ask_cluster = job.client.is_recognised;
  try {
    return run_prestep(job, ::getpid(), request, observer);
  } catch (const Error& error) {
    if (error.code() != Code::cluster_unasked) {
      throw;
    }
    return std::nullopt;
  }
}

/// Where the adapter cannot give the client a snapshot's paths, the Model Zoo's options must.
void add_snapshot_options(const JobRequest& job, const Delivery& delivery, Command& command) {
  for (const Command& words : {Command{"--mount_dirs"}, job.mount_dirs, delivery.mount_dirs, Command{"--python_paths"},
                               job.python_paths, delivery.python_paths}) {
    append(command, words);
  }
}

}  // namespace

std::optional<JobRequest> look_for_request(const Command& command,
                                           const std::function<std::optional<fs::path>()>& named_venv, bool always) {
  try {
    const auto own = cluster::venv_of_job(command);
    const auto venv = own ? own : named_venv();
    return cluster::find_request(venv ? JobPython::of_venv(*venv) : JobPython::of_system(), command, always);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Launch> prepare_job(Command command, JobRequest job, const PrestepRequest& request, Observer& observer) {
  const auto [python, client] = find_client_of_job(command, request.build.venv, job);
  job.client = client;
  if (!request.keep_venv_mount) {
    require_adapter_loads(command);
  }
  std::optional<PrestepRequest> settled = request;
  if (needs_snapshot_folder(request)) {
    // A client that is not recognised cannot be asked for its volumes.
    std::ranges::transform(job.mount_dirs, std::back_inserter(job.own_mounts),
                           [](const std::string& mount) { return fs::absolute(mount).native(); });
    settled =
        client.is_recognised ? with_earlier_snapshot_folder(request) : with_snapshot_folder(request, job, observer);
  }
  std::optional<Delivery> ready = settled ? run_prestep_before_job(job, *settled, observer) : std::nullopt;
  if (!ready) {
    return std::nullopt;
  }
  Delivery delivery = *std::move(ready);
  delivery.is_place_unconfirmed = needs_snapshot_folder(request) && client.is_recognised;
  const fs::path folder = record_launch(job, delivery);
  delivery.record = folder;
  expect_reports(request.build.venv.history_folder, folder, job.client.version);
  // A script that may be no job could write to its debug args file, so it keeps that file if the hook is there to
  // load the adapter. Any other command gets a copy that names the image.
  if (!job.is_unflagged && !job.debug_args_option.empty() && (job.is_surely_job || !hook_loads_adapter(command))) {
    cluster::DerivedArgs derived = cluster::derive_debug_args(python, job.debug_args_option, delivery);
    write_file(folder / "debug_args.txt", derived.text);
    command = cluster::with_option_value(command, "--debug_args_path", folder / "debug_args.txt");
    observer.learn({derived.findings});
  }
  if (!job.client.is_recognised && !delivery.snapshot.empty()) {
    add_snapshot_options(job, delivery, command);
  }
  return Launch{std::move(command), delivery, folder};
}

Delivery serve_adapter(const JobRequest& job, const PrestepRequest& request, Observer& observer) {
  PrestepRequest settled = request;
  if (needs_snapshot_folder(request) && job.delivery.mount_dirs.empty()) {
    settled = with_snapshot_folder(request, job, observer);
  } else if (needs_snapshot_folder(request)) {
    settled.build.exported = Endpoint{registry::Location::of_snapshot(job.delivery.mount_dirs.front())};
  }
  Delivery delivery = run_prestep(job, ::getppid(), settled, observer);
  if (!job.client.is_recognised && !delivery.snapshot.empty()) {
    throw Error(Failure::usage,
                fmt::format("Cerebras client {} cannot be given a snapshot once it runs", job.client.version),
                "name the debug args with `--debug_args_path`, or use a registry", Code::unknown_client);
  }
  if (job.has_delivery() && known_as(delivery) == known_as(job.delivery)) {
    delivery.record = job.delivery.record;
    return delivery;
  }
  delivery.record = record_launch(job, delivery);
  expect_reports(request.build.venv.history_folder, delivery.record, job.client.version);
  const fs::path copy = fs::path(delivery.record) / "debug_args.txt";
  if (const auto text = job.delivery.image.empty() ? std::nullopt : read_file_if_present(copy, 2 * MiB)) {
    write_file(copy, replace_all(*text, job.delivery.image, delivery.image));
  }
  return delivery;
}

}  // namespace cswbuild::pipeline
