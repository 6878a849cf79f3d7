#include "pipeline/cluster_memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <set>
#include <tuple>

#include "cluster/job/worker_report.h"
#include "history/history.h"
#include "support/fs/temporary.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

constexpr int cluster_memory_schema = 1;
constexpr std::size_t most_awaited_jobs = 16;
constexpr std::size_t most_kept_reports = 8;
constexpr std::int64_t report_life_days = 30;
constexpr std::int64_t report_life = report_life_days * 24 * 60 * 60;

struct NotedJob {
  std::string record;
  std::string client;
  std::int64_t time = 0;     ///< When its workers reported or, until they have, when it started.
  cluster::Cluster cluster;  ///< Empty until it has asked for workers.
  std::optional<cluster::WorkerReport> report;

  bool operator==(const NotedJob&) const = default;
};

/// The latest is first.
using NotedJobs = std::vector<NotedJob>;

fs::path cluster_memory_file(const fs::path& history_folder) { return history_folder / "clusters.json"; }

/// What tells one cluster from another. The port does not, since a cluster may be reached on several.
std::string host_of_server(std::string_view server) { return to_lower(server.substr(0, server.rfind(':'))); }

/// "3.11" of "3.11.2".
std::optional<pyspec::MinorVersion> reported_version(std::string_view text) {
  const auto parts = split(text, ".");
  const auto major = parts.size() > 1 ? parse_unsigned(parts[0]) : std::nullopt;
  const auto minor = parts.size() > 1 ? parse_unsigned(parts[1]) : std::nullopt;
  if (!major || !minor || *major > 99 || *minor > 99) {
    return std::nullopt;
  }
  return pyspec::MinorVersion{static_cast<int>(*major), static_cast<int>(*minor)};
}

NotedJob noted_job_of(const Json& json) {
  NotedJob job{json.at("record"), json.at("client"), json.at("time"), {json.at("server"), json.at("version")}};
  if (json.contains("report")) {
    job.report = cluster::WorkerReport::parse(to_text(json.at("report")));
  }
  return job;
}

NotedJobs read_noted_jobs(const fs::path& history_folder) {
  try {
    const auto text = read_file_if_present(cluster_memory_file(history_folder), 16 * MiB);
    return read_json(text.value_or("{}"), "`clusters.json`", [](const Json& json) {
      NotedJobs jobs;
      if (json.value("schema", 0) == cluster_memory_schema) {
        std::ranges::transform(json.at("jobs"), std::back_inserter(jobs), noted_job_of);
      }
      return jobs;
    });
  } catch (const Error&) {
    return {};
  }
}

void write_noted_jobs(const fs::path& history_folder, const NotedJobs& jobs) {
  Json all = Json::array();
  for (const NotedJob& job : jobs) {
    all.push_back({{"record", job.record},
                   {"client", job.client},
                   {"time", job.time},
                   {"server", job.cluster.server},
                   {"version", job.cluster.version}});
    if (job.report) {
      all.back()["report"] = Json::parse(job.report->serialise());
    }
  }
  try {
    history::History(history_folder).make_folder();
    write_file(cluster_memory_file(history_folder), to_text({{"schema", cluster_memory_schema}, {"jobs", all}}) + "\n",
               Durability::unsynced);
  } catch (const Error&) {
    return;  // The logbook warns of a home folder that cannot be written.
  }
}

/// Where a job's workers differ, what it ships must run on the oldest of them.
void look_for_reports(NotedJob& job) {
  const auto cluster = cluster::read_cluster_of_job(job.record);
  if (!cluster) {
    return;
  }
  job.cluster = *cluster;
  Findings unread;
  const std::vector<cluster::ReportFile> files = cluster::read_worker_reports(job.record, unread);
  const auto oldest = std::ranges::min_element(files, {}, [](const cluster::ReportFile& file) {
    return std::pair(file.report.snapshot.empty(), reported_version(file.report.glibc));
  });
  if (oldest != files.end()) {
    job.time = std::min<std::int64_t>(oldest->written, std::time(nullptr));
    job.report.emplace(oldest->report).exception.clear();
  }
}

/// Keeps the latest few that have not reported, and the latest report of each cluster, client and form of delivery.
void forget_superseded(NotedJobs& jobs) {
  std::ranges::stable_sort(jobs, std::greater(), &NotedJob::time);
  std::set<std::tuple<std::string, std::string, bool>> kinds;
  std::size_t awaited = 0;
  NotedJobs kept;
  for (NotedJob& job : jobs) {
    const auto& report = job.report;
    if (report ? kinds.size() < most_kept_reports &&
                     kinds.emplace(host_of_server(job.cluster.server), job.client, report->snapshot.empty()).second
               : ++awaited <= most_awaited_jobs) {
      kept.push_back(std::move(job));
    }
  }
  jobs = std::move(kept);
}

NotedJobs updated_jobs(const std::optional<fs::path>& history_folder, NotedJobs jobs = {}) {
  if (!history_folder) {
    return {};
  }
  const NotedJobs before = read_noted_jobs(*history_folder);
  append(jobs, before);
  for (NotedJob& job : jobs) {
    if (!job.report && job.time > std::time(nullptr) - report_life) {
      look_for_reports(job);
    }
  }
  forget_superseded(jobs);
  if (jobs != before) {
    write_noted_jobs(*history_folder, jobs);
  }
  return jobs;
}

NotedJobs jobs_of_cluster(const BuildRequest& request) {
  NotedJobs jobs = updated_jobs(request.venv.history_folder);
  std::erase_if(jobs, [](const NotedJob& job) { return job.cluster.server.empty(); });
  const std::string& named = request.workers.cluster.server;
  const std::string host = host_of_server(named.empty() && !jobs.empty() ? jobs.front().cluster.server : named);
  const auto others =
      std::erase_if(jobs, [&](const NotedJob& job) { return host_of_server(job.cluster.server) != host; });
  return named.empty() && others > 0 ? NotedJobs() : jobs;
}

std::string version_of_client(const BuildRequest& request, const scanner::Environment& venv) {
  const auto client = std::ranges::find(venv.distributions, "cerebras-appliance", &scanner::Distribution::name);
  if (!request.workers.client.empty() || client == venv.distributions.end()) {
    return request.workers.client;
  }
  return client->metadata.version.substr(0, client->metadata.version.find('+'));
}

/// Why a job's report may be out of date, or else empty. A site upgrades the client along with the cluster.
std::string doubt_about(const NotedJob& job, const std::string& cluster_version, const std::string& client) {
  if (job.cluster.version != cluster_version) {
    return "the cluster has been upgraded since";
  }
  if (!client.empty() && job.client != client) {
    return "their job had another release of the Cerebras client";
  }
  return job.time < std::time(nullptr) - report_life ? fmt::format("that was over {} days ago", report_life_days) : "";
}

/// Null unless the report is of a system with glibc.
std::shared_ptr<const base::ReportedSystem> system_in(const cluster::WorkerReport& report, std::string doubt,
                                                      const scanner::Environment& venv) {
  const auto glibc = reported_version(report.glibc);
  if (!glibc || !report.libraries.contains("libc.so.6")) {
    return nullptr;
  }
  const bool python_counts = !report.has_own_python && venv.own_python.empty();
  return std::make_shared<const base::ReportedSystem>(
      base::ReportedSystem{.glibc = *glibc,
                           .python = python_counts ? reported_version(report.python) : std::nullopt,
                           .libraries = report.libraries,
                           .doubt = std::move(doubt)});
}

}  // namespace

void expect_reports(const std::optional<fs::path>& history_folder, const fs::path& record, const std::string& client) {
  updated_jobs(history_folder, {{.record = record, .client = client, .time = std::time(nullptr)}});
}

void collect_reports(const std::optional<fs::path>& history_folder) { updated_jobs(history_folder); }

KnownWorkers recall_workers(const BuildRequest& request, const scanner::Environment& venv) {
  const NotedJobs jobs = jobs_of_cluster(request);
  const std::string& asked = request.workers.cluster.version;
  const std::string version = asked.empty() && !jobs.empty() ? jobs.front().cluster.version : asked;
  const std::string client = version_of_client(request, venv);
  KnownWorkers known;
  for (const NotedJob& job : jobs) {
    const auto& report = job.report;
    if (!report || report->snapshot.empty() == request.makes_only_a_snapshot()) {
      continue;
    }
    const std::string doubt = doubt_about(job, version, client);
    if (request.makes_only_a_snapshot() && (doubt.empty() || !known.system)) {
      known.system = system_in(*report, doubt, venv);
    }
    if (doubt.empty()) {
      known.home = report->home;
      break;
    }
  }
  return known;
}

std::optional<fs::path> output_of_reported_snapshot(const BuildRequest& request) {
  for (const NotedJob& job : jobs_of_cluster(request)) {
    if (const auto& report = job.report; report && !report->snapshot.empty()) {
      return fs::path(report->snapshot).parent_path().parent_path();
    }
  }
  return std::nullopt;
}

}  // namespace cswbuild::pipeline
