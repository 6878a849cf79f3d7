#include "pipeline/job_rehearsal.h"

#include <fmt/core.h>

#include "pipeline/file_dates.h"
#include "pipeline/job_memory.h"
#include "pipeline/submission.h"
#include "support/held.h"
#include "support/text/text.h"
#include "support/threads/latency.h"

namespace cswbuild::pipeline {
namespace {

using cluster::JobRequest;

RehearsalRequest with_jobs_paths(RehearsalRequest wanted, const JobRequest& job, const PrestepRequest& request) {
  append(wanted.mounts, request.mount_dirs);
  wanted.python_paths = job.python_paths;
  append(wanted.python_paths, request.python_paths);
  wanted.is_in_job = true;
  return wanted;
}

RehearsalRequest named_rehearsal(const RehearsalRequest& named, const JobRequest& job, const PrestepRequest& request) {
  RehearsalRequest wanted = with_jobs_paths(named, job, request);
  append(wanted.mounts, job.mount_dirs);
  wanted.own_paths = {fs::absolute(request.script.value_or("script")).parent_path()};
  if (!wanted.params && !job.params.empty()) {
    wanted.params = job.params;
    wanted.are_params_optional = true;
  }
  return wanted;
}

RehearsalRequest own_rehearsal(const RehearsalRequest& settings, const JobRequest& job, const PrestepRequest& request) {
  RehearsalRequest wanted = with_jobs_paths(settings, job, request);
  wanted.loader = job.loader.name;
  wanted.job = job.loader;
  wanted.own_paths = job.loader.search_path;
  append(wanted.mounts, job.loader.volumes);
  for (const auto& [place, source] : job.loader.mounts) {
    wanted.mounts.push_back(source);
  }
  std::ranges::sort(wanted.mounts);  // The client keeps both in sets.
  std::ranges::sort(wanted.python_paths);
  return wanted;
}

void remember_volumes(const JobRequest& job, const VenvRequest& venv) {
  if (JobMemory memory = JobMemory::read(venv.history_folder);
      !job.loader.volumes.empty() && std::exchange(memory.volumes, job.loader.volumes) != job.loader.volumes) {
    memory.write(venv.history_folder);
  }
}

constexpr std::string_view last_mends = "mends-v1";

Finding describe_unrehearsed(std::string_view why, std::string hint, Level level) {
  return {.code = Code::not_rehearsed,
          .level = level,
          .message = fmt::format("the job's loader was not rehearsed: {}", why),
          .hint = std::move(hint)};
}

}  // namespace

bool can_rehearse(const JobRequest& job, const PrestepRequest& request) {
  return request.rehearsal && !request.image && !job.loader.file.empty();
}

Findings explain_no_rehearsal(const JobRequest& job, const PrestepRequest& request) {
  if (!request.rehearsal || job.loader.name.empty() || can_rehearse(job, request)) {
    return {};
  }
  return {request.image
              ? describe_unrehearsed("the job runs an image that was built earlier",
                                     "`cswbuild exec --image IMAGE -- COMMAND` tries a command in it", Level::note)
              : describe_unrehearsed("the client did not show it before it asked for workers",
                                     "name it in the setting `loader`", Level::note)};
}

std::string name_of_mend(const Mend& mend) { return mend == Mend() ? "" : Fingerprint::of(serialise(mend)).hex(); }

void adapt_named_rehearsal(const JobRequest& job, const PrestepRequest& request, BuildRequest& build) {
  if (build.rehearsal) {
    build.rehearsal = named_rehearsal(*build.rehearsal, job, request);
  }
}

void add_own_rehearsal(const JobRequest& job, const PrestepRequest& request, BuildRequest& build) {
  if (request.rehearsal && can_rehearse(job, request)) {
    RehearsalRequest& own = build.job_rehearsal.emplace(own_rehearsal(*request.rehearsal, job, request));
    own.submitted_ns = build.job ? build.job->submission->started_ns() : 0;
    remember_volumes(job, build.venv);
  }
}

/// Programs and libraries are found by the two variables.
std::string name_of_last_mend(const JobRequest& job, const VenvRequest& venv) {
  return program_salt()
      .with(venv.real_path.native())
      .with(job.params)
      .with(environment_variable("PATH").value_or(""))
      .with(environment_variable("LD_LIBRARY_PATH").value_or(""))
      .hex();
}

Decision decide_with_last_mend(BuildRequest build, Session& session) {
  const std::optional<std::string> last = session.workspace.cache.get(last_mends, held(build.job).last_mend);
  if (Mend& expected = held(build.job).expected; last && *last != serialise(Mend())) {
    expected = deserialise<Mend>(*last);
    expected.inherited.clear();
    const Findings before = session.findings;
    try {
      return decide(read_inputs("", build, session), build, session);
    } catch (const Error&) {
      session.findings = before;  // What the last loader needed may be gone.
      expected = {};
    }
  }
  return decide(read_inputs("", build, session), build, session);
}

std::optional<Decision> decide_with_loader(const BuildRequest& build, Session& session) {
  Cache& cache = session.workspace.cache;
  const std::string& name = held(build.job).last_mend;
  const Findings before = session.findings;
  try {
    Decision decision = decide(read_inputs("", build, session), build, session);
    // A rehearsal runs the live files, so a later edit may be what it has failed on.
    if (Findings judged = session.findings; apply_allowances(build.allowed, judged) > 0) {
      require_files_as_listed(decision.drafted.draft, threads_for_files_in(build.venv.real_path, build.venv.jobs));
    }
    if (const std::string mend = serialise(decision.mend);
        mend != cache.get(last_mends, name).value_or(serialise(Mend()))) {
      cache.put(last_mends, name, mend);
    }
    return decision;
  } catch (const Error& error) {
    session.findings = before;
    session.findings.push_back(describe_unrehearsed(
        error.what(),
        error.code() == Code::file_changed ? "the workers still get the files as they were submitted" : error.hint(),
        Level::warning));
    return std::nullopt;
  }
}

}  // namespace cswbuild::pipeline
