#include "pipeline/prestep.h"

#include <fmt/core.h>

#include <algorithm>

#include "cluster/job/command.h"
#include "cluster/job/mounts.h"
#include "pipeline/file_dates.h"
#include "pipeline/job_record.h"
#include "pipeline/job_rehearsal.h"
#include "pipeline/run_record.h"
#include "pipeline/snapshot_folder.h"
#include "support/finally.h"
#include "support/fs/temporary.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

using cluster::Delivery;
using cluster::JobPython;
using cluster::JobRequest;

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

void require_known_client(const cluster::Client& client, const PrestepRequest& request) {
  if (!client.is_recognised && !request.keep_venv_mount) {
    throw Error(
        Failure::usage,
        fmt::format("Cerebras client {} is not one that cswbuild can keep from mounting the venv over the image",
                    client.version),
        "update cswbuild, or accept the mount with `--keep-venv-mount` or `CSWBUILD_KEEP_VENV_MOUNT=1`",
        Code::unknown_client);
  }
}

}  // namespace

registry::Location known_as(const Delivery& delivery) {
  return delivery.image.empty() ? registry::Location::of_snapshot(delivery.snapshot)
                                : registry::Location::parse(delivery.image);
}

Prestep::Prestep(PrestepRequest request, pid_t process) : request_(std::move(request)), process_(process) {}

void Prestep::prepare(const Command& command, JobRequest job, Observer& observer) {
  InstalledClient installed = find_client_of_job(command, request_.build.venv, job);
  job.client = client_ = installed.client;
  if (!job.is_unflagged && !job.debug_args_option.empty()) {
    debug_args_ = {std::move(installed.python), job.debug_args_option};
  }
  if (needs_snapshot_folder(request_) && client_.is_recognised) {
    snapshot_folder_ = earlier_snapshot_folder(request_.build.venv);
  } else if (needs_snapshot_folder(request_)) {
    // A client that is not recognised cannot be asked for its volumes.
    std::ranges::transform(job.mount_dirs, std::back_inserter(job.own_mounts),
                           [](const std::string& mount) { return fs::absolute(mount).native(); });
    settle_snapshot_folder(job, observer);
  }
  take_packages(job, request_for(job, Submission::Counted::all_files),
                client_.is_recognised ? ClusterIs::still_to_ask : ClusterIs::asked, observer);
}

bool Prestep::deliver(const JobRequest& job, Observer& observer) {
  if (record_.empty() && job.has_delivery()) {
    delivery_ = job.delivery;
    record_ = job.delivery.record;
    run_ = read_run(record_);
    snapshot_folder_ = job.delivery.mount_dirs.empty() ? std::nullopt : std::optional(job.delivery.mount_dirs.front());
  }
  if (needs_snapshot_folder(request_) && !is_folder_confirmed_) {
    settle_snapshot_folder(job, observer);
  }
  if (delivery_) {
    return false;
  }
  take_packages(job, request_for(job, Submission::Counted::code), ClusterIs::asked, observer);
  if (!job.client.is_recognised && !held(delivery_).snapshot.empty()) {
    throw Error(Failure::usage,
                fmt::format("Cerebras client {} cannot be given a snapshot once it runs", job.client.version),
                "name the debug args with `--debug_args_path`, or use a registry", Code::unknown_client);
  }
  return true;
}

void Prestep::check(const JobRequest& job, Observer& observer) {
  const bool is_first_loader = !job.loader.name.empty() && !std::exchange(has_seen_loader_, true);
  observer.learn({is_first_loader ? explain_no_rehearsal(job, request_) : Findings()});
  if (is_first_loader && can_rehearse(job, request_)) {
    const PrestepRequest request = request_for(job, Submission::Counted::all_files);
    Session session(request.build.venv, observer);
    adopt(rehearse_for_job(job, request, held(delivery_), session), job, session);
  }
  std::vector<std::string>& checked = held(delivery_).checked_paths;
  JobRequest gained;
  for (const std::string& path : job.python_paths) {
    if (const std::string real = cluster::behind_links(path); std::ranges::count(checked, real) == 0) {
      gained.python_paths.push_back(path);
      checked.push_back(real);
    }
  }
  if (!gained.python_paths.empty()) {
    observer.learn({check_further_paths(gained, request_, context_ ? context_->submission->scan_if_made() : nullptr)});
  }
  if (is_first_loader) {
    context_.reset();  // The job may run for days, and nothing more will be built for it.
  }
}

/// `counted` matters only if the files have yet to be taken.
PrestepRequest Prestep::request_for(const JobRequest& job, Submission::Counted counted) {
  PrestepRequest request = request_;
  if (needs_snapshot_folder(request) && snapshot_folder_) {
    request.build.exported = Endpoint{registry::Location::of_snapshot(*snapshot_folder_)};
  }
  if (!job.script.empty()) {
    request.script = job.script;
  }
  if (!context_) {
    context_ = {std::make_shared<Submission>(job.started_ns, counted, job.model_dir, request.build),
                name_of_last_mend(job, request.build.venv)};
  }
  if (!run_) {
    run_ = run_of_job(job, context_->submission->started_ns());
  }
  request.build.job = context_;
  return request;
}

/// A snapshot in a folder that turns out to be out of the workers' sight is of no use to this job.
void Prestep::settle_snapshot_folder(const JobRequest& job, Observer& observer) {
  const fs::path folder = choose_snapshot_folder(job, request_.build.venv, snapshot_folder_, observer);
  if (std::exchange(snapshot_folder_, folder) != folder) {
    delivery_.reset();
  }
  is_folder_confirmed_ = true;
}

void Prestep::take_packages(const JobRequest& job, const PrestepRequest& request, ClusterIs cluster,
                            Observer& observer) try {
  require_known_client(job.client, request);
  Session session(request.build.venv, observer);
  std::optional<Delivery> delivery;
  if (request.image) {
    delivery = take_old_image(job, *request.image, request, session);
  } else {
    // However the build ends, no thread may still be asking git when the next step changes the variables.
    finally([&] { delivery = build_for_job(job, request, cluster, session); },
            [&] { held(run_).editables = held(context_).submission->editables(); });
  }
  if (delivery) {
    adopt(*std::move(delivery), job, session);
  }
} catch (const Error& error) {
  throw error.code() == Code::file_changed ? Error(error.failure(), error.what(), hint_to_submit_again, error.code())
                                           : error;
}

/// Notes a new image or snapshot in the history and in the job's record.
void Prestep::adopt(Delivery delivery, const JobRequest& job, Session& session) {
  if (!delivery_ || known_as(delivery) != known_as(*delivery_)) {
    session.logbook.note_job(known_as(delivery), job.model_dir, process_, run_);
    delivery.record = record_ = record_job(job, held(run_), delivery, record_, request_.build.venv.history_folder);
    const fs::path copy = fs::path(record_) / debug_args_copy_name;
    if (debug_args_) {
      cluster::DerivedArgs derived = cluster::derive_debug_args(debug_args_->python, debug_args_->path, delivery);
      write_file(copy, derived.text);
      session.report(std::move(derived.findings));
      debug_args_.reset();
    } else if (const auto text =
                   delivery_ && !delivery_->image.empty() ? read_file_if_present(copy, 2 * MiB) : std::nullopt) {
      write_file(copy, replace_all(*text, delivery_->image, delivery.image));
    }
  }
  delivery_ = std::move(delivery);
}

}  // namespace cswbuild::pipeline
