#include <fmt/core.h>

#include <array>

#include "cli/commands/diff_sides.h"
#include "cli/commands/image_operand.h"
#include "cli/report/render.h"
#include "cli/report/report.h"
#include "explain/difference.h"
#include "explain/summary.h"
#include "pipeline/build.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

using imagebuild::PublishedImage;

/// The image that a build with these settings would make.
PublishedImage image_of_venv(const Call& call, const pipeline::BuildRequest& request) {
  PublishedImage image;
  without_stopping(call, request.allowed, fmt::format("`{}`", request.venv.path.native()),
                   [&](pipeline::Observer& status) { image = pipeline::dry_run_build(request, status); });
  return image;
}

std::array<PublishedImage, 2> summarise_sides(const Call& call) {
  std::array<PublishedImage, 2> images;
  const std::array<DiffSide, 2> sides = read_sides(call);
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const auto& venv = sides[i].venv;
    images[i] = venv ? image_of_venv(call, *venv) : sides[i].summary;
  }
  // A snapshot has no base to compare.
  if (auto& [before, after] = images;
      before.inventory && after.inventory && (is_snapshot(before) || is_snapshot(after))) {
    after.inventory->base = before.inventory->base;
  }
  return images;
}

/// A venv has no base of its own, so a forgotten `--base` would pass for a change.
Findings check_bases(const std::vector<std::string>& operands, const PublishedImage& before,
                     const PublishedImage& after) {
  if (!before.inventory || !after.inventory || before.inventory->base == after.inventory->base ||
      is_venv_operand(operands.at(0)) == is_venv_operand(operands.at(1))) {
    return {};
  }
  return {{.code = Code::other_base,
           .message = "the image has another base than the one that the settings give the venv",
           .hint = "to compare the packages alone, pass the `--base` that the image was built with"}};
}

/// "sha256:" and 12 digits.
std::string abridged(const std::string& text) { return text.starts_with("sha256:") ? text.substr(0, 19) : text; }

std::string detail_of(const explain::Change& change) {
  if (change.before.empty() || change.after.empty()) {
    return change.before + change.after + change.file;
  }
  const bool is_other_build = change.before.starts_with("sha256:") && !change.subject.starts_with('(');
  return is_other_build ? "the same version, with other files"
                        : fmt::format("{} to {}", abridged(change.before), abridged(change.after));
}

std::string describe_difference(const explain::Difference& difference, bool knows_packages, bool compares_layers) {
  std::vector<Row> rows;
  rows.reserve(difference.changes.size());
  for (const explain::Change& change : difference.changes) {
    rows.push_back({std::string(explain::kind_name(change.kind)), change.subject, detail_of(change)});
  }
  std::string text;
  if (!rows.empty()) {
    text = render_table({{"Change"}, {"Package"}, {"Detail"}}, std::move(rows)) + (compares_layers ? "\n" : "");
  } else if (knows_packages) {
    text = "no package differs\n";
  }
  if (!compares_layers) {
    return text;
  }
  const auto& layers = difference.new_layers;
  if (layers.empty()) {
    return text + "a push would send no layer\n";
  }
  return fmt::format("{}a push would send {} in {}\n\n{}", text, human_size(difference.push_bytes),
                     count_of(layers.size(), "layer"), layer_table(layers));
}

Json change_json(const explain::Change& change) {
  return {{"kind", explain::kind_name(change.kind)},
          {"package", change.subject},
          {"before", change.before},
          {"after", change.after},
          {"file", change.file}};
}

}  // namespace

void diff_command(const Call& call) {
  if (call.settings.patch.value) {
    return print_patch(call);
  }
  const auto sides = summarise_sides(call);
  const auto& [before, after] = sides;
  const bool compares_layers = !is_snapshot(before) && !is_snapshot(after);
  const explain::Difference difference =
      compares_layers ? explain::compare(before, after)
                      : explain::compare({.inventory = before.inventory}, {.inventory = after.inventory});

  Report& report = call.report;
  append(report.findings, check_bases(call.operands, before, after));
  bool knows_packages = true;
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const auto doubt = explain::doubt_hashes(sides[i], call.operands.at(i));
    if (doubt && !difference.new_layers.empty()) {
      report.findings.push_back(*doubt);
    }
    knows_packages = knows_packages && !doubt && !explain::doubt_inventory(sides[i], call.operands.at(i));
  }
  report.fields["changes"] = json_array(difference.changes, change_json);
  report.fields["new_layers"] = json_array(difference.new_layers, layer_json);
  report.fields["push_bytes"] = difference.push_bytes;
  report.text = before.digest == after.digest ? "they are the same image\n"
                                              : describe_difference(difference, knows_packages, compares_layers);
}

}  // namespace cswbuild::cli
