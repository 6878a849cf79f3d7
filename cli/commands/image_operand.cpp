#include "cli/commands/image_operand.h"

#include <fmt/format.h>

#include "cli/report/render.h"
#include "cli/report/report.h"
#include "cli/settings/endpoints.h"
#include "export/dir/record.h"
#include "registry/open.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// Nothing where the layer's name says it all.
std::string packages_in(const imagebuild::PublishedLayer& layer) {
  const bool is_obvious = layer.packages.size() == 1 && layer.name.starts_with(layer.packages.front());
  return is_obvious ? "" : replace_all(quoted_list(layer.packages), "`", "");
}

}  // namespace

bool is_venv_operand(const std::string& operand) {
  // A snapshot of version 1 has a `pyvenv.cfg` too.
  return is_folder(operand) && scanner::is_environment(operand) && !exports::is_snapshot(operand);
}

pipeline::Endpoint operand_endpoint(const Call& call, const std::string& operand) {
  if (is_venv_operand(operand)) {
    throw Error(Failure::usage, fmt::format("`{}` is a venv, not an image", operand),
                "name the image that a build of it prints; `cswbuild scan` lists a venv's packages", Code::malformed);
  }
  return image_endpoint(call.settings, operand);
}

pipeline::ImageSummary read_operand(const Call& call, const std::string& operand) {
  pipeline::ImageSummary summary = pipeline::read_summary(operand_endpoint(call, operand));
  append(call.report.findings, summary.findings);
  if (auto doubt = pipeline::doubt_summary(summary, operand)) {
    call.report.findings.push_back(std::move(*doubt));
  }
  return summary;
}

std::string layer_table(const std::vector<imagebuild::PublishedLayer>& layers) {
  constexpr std::uint64_t longest_bar = 20;
  std::uint64_t largest = 0;
  for (const imagebuild::PublishedLayer& layer : layers) {
    largest = std::max(largest, layer.descriptor.size);
  }
  std::vector<Row> rows;
  rows.reserve(layers.size());
  for (const imagebuild::PublishedLayer& layer : layers) {
    const std::uint64_t size = layer.descriptor.size;
    rows.push_back({layer.name.empty() ? layer.descriptor.digest.text().substr(0, 19) : layer.name, human_size(size),
                    std::string(size / (largest / longest_bar + 1) + 1, '#'), packages_in(layer)});
  }
  return render_table({{"Layer"}, {"Size", true}, {""}, {"Holds"}}, std::move(rows));
}

}  // namespace cswbuild::cli
