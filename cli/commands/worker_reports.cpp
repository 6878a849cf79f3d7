#include "cli/commands/worker_reports.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/commands/run_text.h"
#include "cli/report/render.h"
#include "cli/report/report.h"
#include "cli/settings/endpoints.h"
#include "cli/settings/request.h"
#include "pipeline/cluster_memory.h"
#include "registry/open.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

using cluster::ReportFile;
using pipeline::Submitted;

Submitted submitted_by(const cluster::ReportQuestion& question, const Settings& settings) {
  if (question.image.empty()) {
    return {.name = question.snapshot, .is_snapshot = true};
  }
  try {
    const pipeline::Endpoint image = image_endpoint(settings, question.image);
    return Submitted::of_image(
        question.image,
        registry::read_image(image.location, image.options, registry::Platform::of_this_machine()).config);
  } catch (const Error&) {
    return {.name = question.image};  // A traceback is still worth printing.
  }
}

/// A worker that fails has left two reports, of which the second says it all.
std::vector<ReportFile> without_starts_of_failures(std::vector<ReportFile> files) {
  std::vector<cluster::WorkerReport> starts;
  for (const ReportFile& file : files) {
    if (!file.report.exception.empty()) {
      starts.emplace_back(file.report).exception.clear();
    }
  }
  std::erase_if(files, [&](const ReportFile& file) { return std::ranges::count(starts, file.report) > 0; });
  return files;
}

Json worker_json(const ReportFile& file, const Submitted& submitted) {
  const cluster::WorkerReport& report = file.report;
  const Submitted::Match match = submitted.match(report);
  return {
      {"ran", submitted.name_of_run(report)},
      {"as_submitted",
       match == Submitted::Match::unknown ? Json() : Json(match == Submitted::Match::same && report.hidden.empty())},
      {"reported", registry::rfc3339(file.written)},
      {"os", report.os},
      {"machine", report.machine},
      {"glibc", report.glibc},
      {"python", report.python},
      {"home", report.home},
      {"hidden", report.hidden},
      {"libraries", report.libraries},
      {"exception", report.exception}};
}

std::string describe_worker(const ReportFile& file, const Submitted& submitted) {
  const cluster::WorkerReport& report = file.report;
  std::string text;
  const auto add = [&](std::string_view label, std::string_view value) {
    text += fmt::format("  {:<12}{}\n", label, printable(value));
  };
  add("reported:", registry::rfc3339(file.written));
  add("ran:", submitted.name_of_run(report));
  add("system:", report.system());
  add("home:", report.home);
  add("libraries:", fmt::format("{}, which `--json` lists", report.libraries.size()));
  std::string_view label = "ended by:";
  for (const std::string_view line : split(report.exception, "\n")) {
    add(std::exchange(label, ""), line);
  }
  return text;
}

}  // namespace

void tell_job_of_reports(const cluster::ReportQuestion& question, const Call& call) {
  Findings unread;
  const std::vector<ReportFile> files = cluster::read_worker_reports(question.record, unread);
  std::vector<ReportFile> told = files;
  std::erase_if(told, [&](const ReportFile& file) { return std::ranges::count(question.told, file.name) == 0; });
  const Submitted submitted = submitted_by(question, call.settings);
  const pipeline::WorkerVerdict before = pipeline::judge_workers(told, submitted);
  pipeline::WorkerVerdict now = pipeline::judge_workers(files, submitted);
  std::erase_if(now.findings, [&](const Finding& finding) { return std::ranges::count(before.findings, finding) > 0; });

  Report& report = call.report;
  report.findings = std::move(now.findings);  // The job has had the warnings about its settings.
  if (question.is_last) {
    append(report.findings, std::move(unread));
  }
  if (!now.line.empty() && now.line != before.line) {
    report.summary.push_back("cswbuild: " + now.line);
  }
  report.fields["told"] = json_array(files, [](const ReportFile& file) { return file.name; });
  pipeline::collect_reports(history_folder());
}

void show_worker_reports(const fs::path& record, const Submitted& submitted, Report& report) {
  const std::vector<ReportFile> files =
      without_starts_of_failures(cluster::read_worker_reports(record, report.findings));
  report.fields["workers"] = json_array(files, [&](const ReportFile& file) { return worker_json(file, submitted); });
  const std::string line = pipeline::judge_workers(files, submitted).line;
  const std::string_view otherwise = files.empty() ? "no worker has reported, so what they ran is unconfirmed"
                                                   : "THE WORKERS DID NOT RUN WHAT WAS SUBMITTED";
  report.text += labelled_line("workers", line.empty() ? otherwise : line);
  for (const ReportFile& file : files) {
    report.text += "\n" + describe_worker(file, submitted);
  }
}

}  // namespace cswbuild::cli
