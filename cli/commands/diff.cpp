#include <fmt/core.h>

#include <array>

#include "cli/commands/image_operand.h"
#include "cli/report/render.h"
#include "cli/report/status.h"
#include "cli/settings/additions.h"
#include "cli/settings/request.h"
#include "cli/settings/sources.h"
#include "explain/difference.h"
#include "explain/summary.h"
#include "pipeline/build.h"
#include "pipeline/run_record.h"
#include "support/finally.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

using imagebuild::PublishedImage;

/// The image that a build with these settings would make. What would stop that build is only a warning here, since a
/// venv that has stopped working is the one to compare.
PublishedImage image_of_venv(const Call& call, const std::string& venv) {
  Assignments flags = call.flags;
  flags.insert(flags.begin(), {find_option("venv"), {venv}});
  BuildRequest request = check_request(load_settings(flags), Text::of(venv, fmt::format("`{}`", venv)));
  rehearse_only_to_add(request);
  request.resolve.revalidate = false;
  Report own;
  Status status(call.console, own);
  PublishedImage image;
  finally([&] { image = pipeline::dry_run_build(request, status); },
          [&] {
            pipeline::apply_allowances(request.allowed, own.findings);
            for (Finding& finding : own.findings) {
              if (finding.level == Level::error) {
                finding.level = Level::warning;
                finding.message += fmt::format("; this would stop a build of `{}`", venv);
                call.report.findings.push_back(std::move(finding));
              }
            }
          });
  return image;
}

PublishedImage summarise_image(const Call& call, const std::string& operand) {
  if (is_folder(operand) && !stat_path(fs::path(operand) / "oci-layout") && !pipeline::record_of_run(operand)) {
    throw Error(Failure::usage, fmt::format("`{}` is neither an image nor a venv: it holds no `pyvenv.cfg`", operand),
                "name the venv's own folder, or an image such as `HOST/REPO:TAG` or `oci:DIR:TAG`");
  }
  return summarise_operand(call, operand, read_operand(call, operand));
}

/// Images first, so that a mistyped name is found before a venv is packed.
std::array<PublishedImage, 2> summarise_sides(const Call& call) {
  std::array<PublishedImage, 2> sides;
  for (const bool venvs : {false, true}) {
    for (std::size_t i = 0; i < sides.size(); ++i) {
      if (const std::string& operand = call.operands.at(i); is_venv_operand(operand) == venvs) {
        sides[i] = venvs ? image_of_venv(call, operand) : summarise_image(call, operand);
      }
    }
  }
  return sides;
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

std::string describe_difference(const explain::Difference& difference, bool knows_packages) {
  std::vector<Row> rows;
  rows.reserve(difference.changes.size());
  for (const explain::Change& change : difference.changes) {
    rows.push_back({std::string(explain::kind_name(change.kind)), change.subject, detail_of(change)});
  }
  std::string text;
  if (!rows.empty()) {
    text = render_table({{"Change"}, {"Package"}, {"Detail"}}, std::move(rows)) + "\n";
  } else if (knows_packages) {
    text = "no package differs\n";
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
  const auto sides = summarise_sides(call);
  const auto& [before, after] = sides;
  const explain::Difference difference = explain::compare(before, after);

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
  report.text =
      before.digest == after.digest ? "they are the same image\n" : describe_difference(difference, knows_packages);
}

}  // namespace cswbuild::cli
