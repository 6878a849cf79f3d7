#include "pipeline/job_build.h"

#include <fmt/core.h>

#include <utility>

#include "check/libraries.h"
#include "cluster/job/mounts.h"
#include "pipeline/build.h"
#include "pipeline/existing_image.h"
#include "pipeline/file_dates.h"
#include "pipeline/job_memory.h"
#include "pipeline/job_rehearsal.h"
#include "pipeline/old_image.h"
#include "pipeline/submission.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

using cluster::Delivery;
using cluster::JobRequest;

void require_fit_for_workers(Findings findings, const PrestepRequest& request, Session& session) {
  const std::size_t errors = apply_allowances(request.build.allowed, findings);
  const bool is_unmounted = std::ranges::count(findings, Code::unmounted_python_path, &Finding::code) > 0;
  append(session.findings, std::move(findings));
  if (errors > 0) {
    throw Error(Failure::checks,
                fmt::format("the checks found {}, so no workers were started", count_of(errors, "error")),
                is_unmounted ? "follow the hint of each error; where the cluster mounts its volumes by itself, give "
                               "`--allow unmounted-python-path`"
                             : "follow the hint of each error, or accept it with `--allow CODE`");
  }
}

std::vector<std::string> names_of(const scanner::Environment& environment) {
  std::vector<std::string> names;
  std::ranges::transform(environment.distributions, std::back_inserter(names), &scanner::Distribution::name);
  return names;
}

std::vector<std::string> joined(std::vector<std::string> first, const std::vector<std::string>& second) {
  append(first, second);
  return first;
}

std::vector<std::string> included_by(const PrestepRequest& request) {
  return {request.build.additions.code.begin(), request.build.additions.code.end()};
}

/// Notes in `delivery` which Python paths give way, and returns what is wrong with the others.
Findings settle_paths(const JobRequest& job, const scanner::Environment& environment,
                      const std::vector<std::string>& shipped, const PrestepRequest& request, Delivery& delivery,
                      Memo& memo) {
  const std::vector<std::string> python_paths = joined(job.python_paths, request.python_paths);
  const std::vector<std::string> mount_dirs = joined(job.mount_dirs, request.mount_dirs);
  cluster::PathVerdict verdict = cluster::judge_python_paths(python_paths, environment, shipped, included_by(request),
                                                             !delivery.keep_venv_mount, memo);
  delivery.bundled_paths = std::move(verdict.bundled);
  std::ranges::transform(python_paths, std::back_inserter(delivery.checked_paths), cluster::behind_links);
  append(verdict.findings, cluster::check_python_paths(verdict.staying, mount_dirs));
  if (request.script && !request.image) {
    const auto reached = joined(joined(mount_dirs, delivery.bundled_paths), joined(python_paths, {environment.root}));
    append(verdict.findings, cluster::check_own_modules(*request.script, reached));
  }
  return verdict.findings;
}

void require_image_field(const cluster::Client& client) {
  if (!client.takes_image) {
    throw Error(Failure::usage,
                fmt::format("the debug args of Cerebras client {} have no field for a worker image", client.version),
                "bring the packages by a mount: use `--output dir:DIR`, with DIR on storage that the workers see");
  }
}

bool pushes_to_registry(const BuildRequest& request) {
  return !request.targets.empty() && request.targets.front().location.is_registry();
}

/// Picks the base for a job whose settings name none.
void choose_base(const cluster::Client& client, const PrestepRequest& request, BuildRequest& build,
                 Findings& findings) {
  if (request.cbcore && client.needs_cbcore_base) {
    build.base = request.cbcore->get();
    return;
  }
  findings.push_back(
      {.code = Code::no_base,
       .message = "no `base` is set, so the image is built on `host`, this machine's Python",
       .hint = client.needs_cbcore_base
                   ? fmt::format("the workers of release {} must derive from cbcore: set `base`, or give "
                                 "`--admin-defaults` a file with `CBCORE_IMAGE`",
                                 client.version)
                   : "set `base` to the workers' image, or to `host` to keep this and lose the warning"});
}

void require_in_registry(const Endpoint& image) {
  if (!image.location.is_registry()) {
    throw Error(
        Failure::usage, fmt::format("`{}` is in no registry, so the cluster cannot pull it", image.location.text()),
        fmt::format(
            "push it with `cswbuild copy {0} HOST/REPO`, or make a snapshot of it with `cswbuild copy {0} dir:DIR`",
            image.location.text()));
  }
}

void deliver_snapshot(const exports::Snapshot& snapshot, Delivery& delivery) {
  delivery.snapshot = snapshot.path;
  delivery.mount_dirs = snapshot.mount_dirs;
  delivery.python_paths = snapshot.python_paths;
  delivery.placements = snapshot.placements;
  std::ranges::transform(delivery.python_paths, std::back_inserter(delivery.checked_paths), cluster::behind_links);
}

bool has_lost_gpu_code(const Drafted& drafted) {
  const auto& slimming = drafted.draft.slimming;
  return slimming && (!slimming->replaced.empty() || !drafted.packages->gpu_compilers.names.empty());
}

/// Of a job's default that changes nothing, the user hears nothing.
void drop_idle_defaults(const PrestepRequest& request, const Drafted& drafted, Findings& findings) {
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.level == Level::note &&
           ((finding.code == Code::gpu_code && request.is_cpu_only_by_default && !has_lost_gpu_code(drafted)) ||
            (finding.code == Code::inherited && request.inherits_by_default && drafted.environment().grafts.empty()));
  });
}

/// Gives a note for each of a job's defaults, the first time that it changes what ships.
void report_defaults(const PrestepRequest& request, const Drafted& drafted, Session& session) {
  drop_idle_defaults(request, drafted, session.findings);
  const bool is_slimmer = has_lost_gpu_code(drafted);
  const bool inherits = !drafted.environment().grafts.empty();
  JobMemory memory = JobMemory::read(request.build.venv.history_folder);
  Findings findings;
  if (request.is_cpu_only_by_default && is_slimmer && memory.told.insert("cpu-only").second) {
    findings.push_back({.code = Code::job_default,
                        .message = "no worker has a GPU, so a job gets `--cpu-only`",
                        .hint = "`--no-cpu-only` or `CSWBUILD_CPU_ONLY=0` keeps the GPU code"});
  }
  if (request.inherits_by_default && inherits && memory.told.insert("inherit").second) {
    findings.push_back({.code = Code::job_default,
                        .message = "the venv needs packages from outside itself, so a job gets `--inherit needed`",
                        .hint = "`--inherit none` or `CSWBUILD_INHERIT=none` leaves them out"});
  }
  if (!findings.empty()) {
    memory.write(request.build.venv.history_folder);
  }
  session.report(std::move(findings));
}

bool gets_image(const JobRequest& job, const BuildRequest& build) {
  return pushes_to_registry(build) && (job.client.takes_image || !build.exports_snapshot());
}

/// The request's build, with the base and the named rehearsal that suit this job.
BuildRequest build_of_job(const JobRequest& job, const PrestepRequest& request, Findings& findings) {
  BuildRequest build = request.build;
  if (gets_image(job, build)) {
    require_image_field(job.client);
  }
  if (gets_image(job, build) && !request.has_base) {
    choose_base(job.client, request, build, findings);
  }
  build.workers.cluster = job.cluster.server.empty() ? build.workers.cluster : job.cluster;
  build.workers.client = job.client.version;
  adapt_named_rehearsal(job, request, build);
  return build;
}

/// Fails if the job could not run on what was decided. Otherwise it notes in `delivery` what becomes of its paths.
void require_fit_for_job(const JobRequest& job, const PrestepRequest& request, const Drafted& drafted,
                         Delivery& delivery, Session& session) {
  const scanner::Environment& environment = drafted.environment();
  Findings findings = settle_paths(job, environment, names_of(environment), request, delivery, session.workspace.memo);
  // A snapshot is mounted into cbcore up to release 2.1, and cbcore has its own.
  if (const bool by_image = gets_image(job, request.build); by_image || !job.client.needs_cbcore_base) {
    const base::BaseFacts none;
    append(findings,
           find_missing_sidecar_packages(drafted.packages->exclusions, by_image ? drafted.draft.base.facts : none));
  }
  require_fit_for_workers(std::move(findings), request, session);
}

Decision decide_before_loader(const BuildRequest& build, const PrestepRequest& request, Session& session) {
  Decision decision = request.rehearsal && request.rehearsal->add_needed
                          ? decide_with_last_mend(build, session)
                          : decide(read_inputs("", build, session), build, session);
  require_code_as_submitted(decision.drafted.draft, held(build.job).submission->started_ns());
  return decision;
}

/// The cluster may have been upgraded since its workers reported, and only the running job can ask it.
bool may_rest_on_old_report(const BuildRequest& build, const Decision& decision, Findings findings) {
  apply_allowances(build.allowed, findings);
  return decision.drafted.draft.base.is_reported() && std::ranges::any_of(findings, check::may_rest_on_report);
}

void write_for_job(const JobRequest& job, const BuildRequest& build, Decision decision, Delivery& delivery,
                   Session& session) {
  const std::string mend = name_of_mend(decision.mend);
  const Outputs outputs = write_outputs(build, std::move(decision), session);
  delivery.mend = mend;
  if (gets_image(job, build)) {
    delivery.image = outputs.known_as.text();
  } else {
    deliver_snapshot(held(outputs.snapshot), delivery);
  }
}

Delivery empty_delivery(const PrestepRequest& request) {
  return {.keep_venv_mount = request.keep_venv_mount, .quiet = request.quiet};
}

/// A build that is only checked needs no real folder.
PrestepRequest with_any_snapshot_folder(PrestepRequest request) {
  if (needs_snapshot_folder(request)) {
    request.build.exported = Endpoint{registry::Location::of_snapshot("/nonexistent/snapshots")};
  }
  return request;
}

}  // namespace

Delivery take_old_image(const JobRequest& job, Endpoint image, const PrestepRequest& request, Session& session) {
  Delivery delivery = empty_delivery(request);
  session.observer.begin("confirming the image");
  if (image.location.kind == registry::Location::Kind::snapshot) {
    deliver_snapshot(attributed_to(image.source,
                                   [&] {
                                     return take_existing_snapshot(image.location, session.logbook,
                                                                   request.build.venv.jobs,
                                                                   damage_check_for(request.build.venv));
                                   }),
                     delivery);
  } else {
    require_image_field(job.client);
    image.location = attributed_to(image.source, [&] {
      require_in_registry(image);
      return take_existing_image(image, session.logbook);
    });
    delivery.image = image.location.text();
  }
  OldImage old = examine_old_image(image, request.build, session);
  append(old.findings,
         settle_paths(job, *old.venv.environment, old.packages, request, delivery, session.workspace.memo));
  require_fit_for_workers(std::move(old.findings), request, session);
  return delivery;
}

bool needs_snapshot_folder(const PrestepRequest& request) {
  return !request.image && !pushes_to_registry(request.build) && !request.build.exports_snapshot();
}

std::optional<Delivery> build_for_job(const JobRequest& job, const PrestepRequest& request, ClusterIs cluster,
                                      Session& session) {
  const PrestepRequest settled = with_any_snapshot_folder(request);
  const BuildRequest build = build_of_job(job, settled, session.findings);
  check_output_early(build, session);
  Decision decision = decide_before_loader(build, settled, session);
  if (cluster == ClusterIs::still_to_ask && may_rest_on_old_report(build, decision, session.findings)) {
    return std::nullopt;
  }
  if (needs_snapshot_folder(request)) {
    drop_idle_defaults(request, decision.drafted, session.findings);
    require_no_errors(build, session.findings);
    return std::nullopt;
  }
  report_defaults(request, decision.drafted, session);
  Delivery delivery = empty_delivery(request);
  require_fit_for_job(job, request, decision.drafted, delivery, session);
  require_no_errors(build, session.findings);
  write_for_job(job, build, std::move(decision), delivery, session);
  return delivery;
}

Delivery rehearse_for_job(const JobRequest& job, const PrestepRequest& request, Delivery delivery, Session& session) {
  BuildRequest build = build_of_job(job, request, session.findings);
  add_own_rehearsal(job, request, build);
  std::optional<Decision> decision = decide_with_loader(build, session);
  if (!decision) {
    return delivery;
  }
  report_defaults(request, decision->drafted, session);
  require_fit_for_job(job, request, decision->drafted, delivery, session);
  require_no_errors(build, session.findings);
  if (name_of_mend(decision->mend) == delivery.mend) {
    return delivery;
  }
  try {
    require_files_as_submitted(decision->drafted.draft, held(build.job).submission->started_ns());
    write_for_job(job, build, *std::move(decision), delivery, session);
  } catch (const Error& error) {
    if (error.code() != Code::file_changed) {
      throw;
    }
    session.findings.push_back(
        {.code = Code::file_changed,
         .level = Level::warning,
         .message = fmt::format("the workers will not get what the rehearsal found to be needed: {}", error.what()),
         .hint = "they get the files as they were submitted; if they fail, submit the job again"});
  }
  return delivery;
}

std::size_t check_job(JobRequest job, const PrestepRequest& request, Observer& observer) {
  const PrestepRequest settled = with_any_snapshot_folder(request);
  if (job.loader.mounts_volumes) {
    job.loader.volumes = JobMemory::read(request.build.venv.history_folder).volumes;
  }
  Session session(request.build.venv, observer);
  BuildRequest build = build_of_job(job, settled, session.findings);
  add_own_rehearsal(job, settled, build);
  if (gets_image(job, build)) {
    build.exported.reset();
  }
  build.targets.clear();
  const Drafted drafted = decide(read_inputs("checking", build, session), build, session).drafted;
  drop_idle_defaults(settled, drafted, session.findings);
  report_shipped_edits(drafted.draft, drafted.environment(), session);
  const auto errors = std::ranges::count(session.findings, Level::error, &Finding::level);
  Delivery delivery;
  require_fit_for_job(job, settled, drafted, delivery, session);
  build.exported.reset();
  require_no_errors(build, session.findings);
  return errors;
}

Findings check_further_paths(const JobRequest& job, const PrestepRequest& request, SharedEnvironment scan) {
  Observer silent;  // The job has had the venv's own findings.
  Session session(request.build.venv, silent);
  const Selection venv =
      select_own_packages(scan ? std::move(scan) : scan_venv(request.build.venv, session.workspace, silent),
                          request.build.excluded, session.workspace);
  return cluster::judge_python_paths(job.python_paths, *venv.environment, names_of(*venv.environment),
                                     included_by(request), !request.keep_venv_mount, session.workspace.memo)
      .findings;
}

}  // namespace cswbuild::pipeline
