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
  Report& report = call.report;
  Status status(call.console, report);
  const auto [name, image] = pipeline::copy(request, status);
  report_image(name, image, report);
  report.summary.push_back(fmt::format("done in {}: {}", human_duration(time.seconds()), describe_copy(image)));
  report.text = name + "\n";
}

}  // namespace cswbuild::cli
