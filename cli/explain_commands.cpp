#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/pipeline/pipeline.h"
#include "cli/report/render.h"
#include "explain/difference.h"
#include "explain/sbom.h"
#include "explain/summary.h"
#include "support/text.h"

namespace cswbuild::cli {
namespace {

using imagebuild::PublishedImage;

Finding foreign_image(Level level, const std::string& operand) {
  return {.level = level,
          .code = "foreign-image",
          .message = fmt::format("cswbuild did not make `{}`, so its packages are not known", operand),
          .hint = "a tool that reads the layers, such as syft, can list them"};
}

PublishedImage summarise_operand(const Call& call, const std::string& operand) {
  const Endpoint place = image_endpoint(call.settings, operand);
  PublishedImage image = explain::summarise(registry::read_image(place.location, place.options, this_platform()));
  if (!image.inventory) {
    call.report.findings.push_back(foreign_image(Level::note, operand));
  }
  return image;
}

/// A venv stands for the image that a build with these settings would make.
PublishedImage summarise_side(const Call& call, const std::string& operand) {
  if (stat_path(operand).value_or(FileStat{}).kind != FileKind::directory) {
    return summarise_operand(call, operand);
  }
  BuildRequest request = check_request(call.settings.with("venv", operand, fmt::format("`{}`", operand)));
  request.resolve.revalidate = false;
  Report own;
  try {
    return run_rehearsal(request, call.console, own);
  } catch (const Error&) {
    append(call.report.findings, std::move(own.findings));
    throw;
  }
}

std::string layer_table(const std::vector<imagebuild::PublishedLayer>& layers) {
  constexpr std::uint64_t longest_bar = 30;
  std::uint64_t largest = 1;
  for (const imagebuild::PublishedLayer& layer : layers) {
    largest = std::max(largest, layer.descriptor.size);
  }
  std::vector<Row> rows;
  rows.reserve(layers.size());
  for (const imagebuild::PublishedLayer& layer : layers) {
    const std::uint64_t size = layer.descriptor.size;
    rows.push_back({layer.name.empty() ? layer.descriptor.digest.hex().substr(0, 12) : layer.name, human_size(size),
                    std::string(size / (largest / longest_bar + 1) + 1, '#')});
  }
  return render_table({{"Layer"}, {"Size", true}, {"Share"}}, std::move(rows));
}

std::string describe_inventory(const imagebuild::Inventory& inventory, Report& report) {
  auto& packages = report.packages.emplace();
  std::vector<Row> rows;
  for (const auto& [name, package] : inventory.packages) {
    std::vector<std::string> files;
    files.reserve(package.modified.size());
    for (const auto& [file, hash] : package.modified) {
      files.push_back(file);
    }
    rows.push_back({name, package.version, quoted_list(files)});
    packages.push_back({.name = name, .version = package.version, .modified = std::move(files)});
  }
  return fmt::format("python: {}\nbase:   {}\n\n{}", printable(inventory.python), printable(inventory.base),
                     render_table({{"Name"}, {"Version"}, {"Hand edits"}}, std::move(rows)));
}

std::string change_table(const std::vector<explain::Change>& changes) {
  std::vector<Row> rows;
  rows.reserve(changes.size());
  for (const explain::Change& change : changes) {
    const std::string_view between = change.before.empty() || change.after.empty() ? "" : " to ";
    rows.push_back(
        {change.kind, change.subject, fmt::format("{}{}{}{}", change.before, between, change.after, change.file)});
  }
  return rows.empty() ? "" : render_table({{"Change"}, {"Package"}, {"Detail"}}, std::move(rows)) + "\n";
}

Json change_json(const explain::Change& change) {
  return {{"kind", change.kind},
          {"package", change.subject},
          {"before", change.before},
          {"after", change.after},
          {"file", change.file}};
}

}  // namespace

void inspect_command(const Call& call) {
  Report& report = call.report;
  const PublishedImage image = summarise_operand(call, call.operands.at(0));
  report_image(call.operands.at(0), image, report);
  report.text =
      fmt::format("digest: {}\n{}\n{}", image.digest.text(),
                  image.inventory ? describe_inventory(*image.inventory, report) : "", layer_table(image.layers));
}

void diff_command(const Call& call) {
  const PublishedImage before = summarise_side(call, call.operands.at(0));
  const PublishedImage after = summarise_side(call, call.operands.at(1));
  const explain::Difference difference = explain::compare(before, after);
  call.report.fields["changes"] = json_array(difference.changes, change_json);
  call.report.fields["new_layers"] = json_array(difference.new_layers, layer_json);
  call.report.fields["push_bytes"] = difference.push_bytes;
  const auto& layers = difference.new_layers;
  call.report.text = before.digest == after.digest
                         ? "they are the same image\n"
                         : fmt::format("{}a push would send {} in {}\n{}", change_table(difference.changes),
                                       human_size(difference.push_bytes), count_of(layers.size(), "layer"),
                                       layers.empty() ? "" : "\n" + layer_table(layers));
}

void sbom_command(const Call& call) {
  const PublishedImage image = summarise_operand(call, call.operands.at(0));
  if (!image.inventory) {
    call.report.findings.pop_back();
    const Finding cause = foreign_image(Level::error, call.operands.at(0));
    throw Error(Failure::usage, cause.message, cause.hint, cause.code);
  }
  call.report.text = explain::cyclonedx(image.digest, *image.inventory);
  call.report.fields["sbom"] = parse_json(call.report.text, "the SBOM");
}

}  // namespace cswbuild::cli
