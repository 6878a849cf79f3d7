#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/pipeline.h"
#include "cli/render.h"
#include "support/text.h"

namespace cswbuild::cli {
namespace {

std::string describe_layers(const imagebuild::PublishedImage& image) {
  std::uint64_t size = 0;
  std::size_t packed = 0;
  std::size_t sent = 0;
  for (const imagebuild::PublishedLayer& layer : image.layers) {
    size += layer.descriptor.size;
    packed += layer.rebuilt_because.empty() ? 0 : 1;
    sent += layer.transfer == registry::Transfer::uploaded ? 1 : 0;
  }
  const std::string work =
      packed + sent == 0 ? "none rebuilt or sent"
                         : fmt::format("{} rebuilt, {} sent ({})", packed, sent, human_size(image.uploaded_bytes));
  return fmt::format("{} in {}; {}", human_size(size), count_of(image.layers.size(), "layer"), work);
}

/// "origins: 60 index, 2 local".
std::string describe_origins(const std::vector<ReportedPackage>& packages) {
  std::map<resolver::Origin, std::size_t> counts;
  for (const ReportedPackage& package : packages) {
    ++counts[package.origin];
  }
  std::string text;
  for (const auto& [origin, count] : counts) {
    text += fmt::format("{} {} {}", text.empty() ? "origins:" : ",", count, resolver::origin_name(origin));
  }
  return text;
}

void explain_rebuilds(const imagebuild::PublishedImage& image, Console& console) {
  for (const imagebuild::PublishedLayer& layer : image.layers) {
    if (!layer.rebuilt_because.empty()) {
      console.say(
          fmt::format("rebuilt `{}` ({}): {}", layer.name, human_size(layer.descriptor.size), layer.rebuilt_because),
          Verbosity::verbose);
    }
  }
}

}  // namespace

void build_command(const Call& call) {
  const Stopwatch time;
  const BuildRequest request = build_request(call.settings);
  Report& report = call.report;
  run_pipeline(request.venv, call.console, report, [&](Pipeline& pipeline) { build_image(request, pipeline); });

  explain_rebuilds(*report.published, call.console);
  if (!report.packages->empty()) {
    report.summary.push_back(describe_origins(*report.packages));
  }
  report.summary.push_back(
      fmt::format("done in {}: {}", human_duration(time.seconds()), describe_layers(*report.published)));
  report.text = *report.image + "\n";
}

}  // namespace cswbuild::cli
