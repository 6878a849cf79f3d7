#include "pipeline/copy.h"

#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/report/render.h"
#include "cli/report/report.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

std::string describe_copy(const imagebuild::PublishedImage& image) {
  using enum registry::Transfer;
  const auto count = [&](registry::Transfer transfer) {
    return std::ranges::count(image.layers, transfer, &imagebuild::PublishedLayer::transfer);
  };
  const std::string attached =
      image.referrers.empty() ? "" : fmt::format("; {} attached", count_of(image.referrers.size(), "referrer"));
  return fmt::format("{}; {} sent ({}), {} mounted, {} already there{}", count_of(image.layers.size(), "layer"),
                     count(uploaded), human_size(image.uploaded_bytes), count(mounted), count(present), attached);
}

}  // namespace

void copy_command(const Call& call) {
  const Stopwatch time;
  CopyRequest request = copy_request(call.settings, call.operands.at(0), call.operands.at(1));
  request.history_folder = history_folder();
  for (const Endpoint* side : {&request.source, &request.destination}) {
    if (side->location.kind == registry::Location::Kind::snapshot) {
      request.work = venv_request(call.settings, Text::of(side->location.path, ""));
    }
  }
  if (request.source.location.kind == registry::Location::Kind::snapshot && call.settings.base.value != "host") {
    request.base = base_endpoint(call.settings, call.settings.base);
  }
  Report& report = call.report;
  Status status(call.console, report);
  const auto [name, image, snapshot] = pipeline::copy(request, status);
  report.text = name + "\n";
  if (snapshot) {
    report_outputs({.snapshot = snapshot}, report);
    report.fields["image"] = name;
    const std::string tagged = request.tags.empty() ? "" : "; tagged " + quoted_list(request.tags);
    report.summary.push_back(fmt::format("done in {}: {} written ({}){}", human_duration(time.seconds()),
                                         count_of(snapshot->tally.written_files, "file"),
                                         human_size(snapshot->tally.written_bytes), tagged));
    return;
  }
  report_image(name, image, report);
  report.summary.push_back(fmt::format("done in {}: {}", human_duration(time.seconds()), describe_copy(image)));
}

}  // namespace cswbuild::cli
