#include "registry/copy.h"

#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/report/render.h"
#include "cli/report/report.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "registry/open.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// Without repeats. The first names the copy in the result.
std::vector<std::string> tags_for_copy(const CopyRequest& request, const registry::CopySource& source) {
  const std::string derived = registry::derived_tag(source.tree.root.digest());
  const std::string& named = request.destination.location.tag;
  std::vector<std::string> wanted = named.empty() ? source.tags() : std::vector{named};
  if (named.empty()) {
    std::erase(wanted, derived);
  }
  wanted.push_back(derived);
  append(wanted, request.tags);

  std::vector<std::string> tags;
  for (std::string& tag : wanted) {
    if (std::ranges::find(tags, tag) == tags.end()) {
      tags.push_back(std::move(tag));
    }
  }
  return tags;
}

imagebuild::PublishedImage as_published(const registry::Digest& digest, const registry::Copy& copy) {
  imagebuild::PublishedImage image{.digest = digest, .tag = registry::derived_tag(digest), .referrers = copy.referrers};
  for (const auto& [descriptor, transfer] : copy.layers) {
    image.layers.push_back({.descriptor = descriptor, .transfer = transfer});
    image.uploaded_bytes += transfer == registry::Transfer::uploaded ? descriptor.size : 0;
  }
  return image;
}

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
  const CopyRequest request = copy_request(call.settings, call.operands.at(0), call.operands.at(1));
  Report& report = call.report;
  Progress progress;
  Status status(call.console, progress);

  status.begin("reading the source");
  const Endpoint& from = request.source;
  const auto source = registry::CopySource::read(registry::open_store(from.location, from.options), from.location);
  append(report.findings, source.findings);

  status.begin("connecting");
  const auto destination = registry::open_store(request.destination.location, request.destination.options);
  destination->connect();

  status.begin("copying");
  const auto tags = tags_for_copy(request, source);
  const registry::Copy copy =
      registry::copy_image(source, *destination, tags, {progress.bytes_to_send, progress.bytes_sent});
  append(report.findings, destination->findings());
  append(report.findings, copy.findings);

  const imagebuild::PublishedImage image = as_published(source.tree.root.digest(), copy);
  const std::string name = destination->image_name(image.digest, tags.front());
  report_image(name, image, report);
  report.summary.push_back(fmt::format("done in {}: {}", human_duration(time.seconds()), describe_copy(image)));
  report.text = name + "\n";
}

}  // namespace cswbuild::cli
