#include "pipeline/worker_verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/image/image_facts.h"
#include "contents/worker_report.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

Finding describe_other_run(const cluster::WorkerReport& report, const Submitted& submitted) {
  return {.code = Code::workers_differ,
          .message = fmt::format("THE WORKERS DID NOT RUN WHAT WAS SUBMITTED: one ran {}, in the place of `{}`",
                                 report.snapshot.empty() ? "another image" : fmt::format("`{}`", report.snapshot),
                                 submitted.name),
          .hint = "do not trust this job's results; show your administrator `cswbuild inspect MODEL_DIR`"};
}

Finding describe_worker_failure(const cluster::WorkerReport& report) {
  return {.code = Code::worker_failed,
          .message = fmt::format("an exception ended Python on a worker, which has {}", report.system()),
          .hint = report.snapshot.empty()
                      ? "`cswbuild exec --image MODEL_DIR -- python` runs that image here"
                      : "the next job is checked against these workers' libraries, and so is `cswbuild check`",
          .details = report.exception};
}

std::string describe_run(const std::vector<cluster::ReportFile>& files, const Submitted& submitted) {
  std::set<std::string> hidden;
  for (const cluster::ReportFile& file : files) {
    if (submitted.match(file.report) == Submitted::Match::unknown) {
      return submitted.image_id ? "what the workers ran is unconfirmed, since the cluster dropped the image's variables"
                                : "what the workers ran is unconfirmed, since the submitted image cannot be read";
    }
    hidden.insert(file.report.hidden.begin(), file.report.hidden.end());
  }
  if (!hidden.empty()) {
    return fmt::format("the workers took {} from a Python path, and NOT from what was submitted",
                       with_short_lists(quoted_list({hidden.begin(), hidden.end()}), 5));
  }
  return "the workers ran what was submitted, on " + files.front().report.system();
}

}  // namespace

Submitted Submitted::of_image(std::string name, const registry::ImageConfig& config) {
  return {.name = std::move(name), .image_id = std::string(base::image_variable(config, contents::image_id_variable))};
}

Submitted::Match Submitted::match(const cluster::WorkerReport& report) const {
  if (is_snapshot || !report.snapshot.empty()) {  // A snapshot is named by its content, wherever it is mounted.
    return is_snapshot && name_of(report.snapshot) == name_of(name) ? Match::same : Match::other;
  }
  if (!image_id || report.image_id.empty()) {
    return Match::unknown;
  }
  return report.image_id == *image_id ? Match::same : Match::other;
}

std::string Submitted::name_of_run(const cluster::WorkerReport& report) const {
  if (match(report) == Match::same) {
    return name;
  }
  if (!report.snapshot.empty()) {
    return report.snapshot;
  }
  return report.image_id.empty() ? "an unknown image" : "the image with the id " + report.image_id;
}

WorkerVerdict judge_workers(const std::vector<cluster::ReportFile>& files, const Submitted& submitted) {
  WorkerVerdict verdict;
  const auto add = [&](Finding finding) {
    if (std::ranges::count(verdict.findings, finding) == 0) {
      verdict.findings.push_back(std::move(finding));
    }
  };
  for (const cluster::ReportFile& file : files) {
    if (submitted.match(file.report) == Submitted::Match::other) {
      add(describe_other_run(file.report, submitted));
    }
  }
  if (!files.empty() && verdict.findings.empty()) {
    verdict.line = describe_run(files, submitted);
  }
  for (const cluster::ReportFile& file : files) {
    if (!file.report.exception.empty()) {
      add(describe_worker_failure(file.report));
    }
  }
  return verdict;
}

}  // namespace cswbuild::pipeline
