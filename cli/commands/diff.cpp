#include <fmt/core.h>

#include <array>

#include "cli/commands/image_operand.h"
#include "cli/report/render.h"
#include "cli/report/status.h"
#include "cli/settings/additions.h"
#include "cli/settings/endpoints.h"
#include "cli/settings/request.h"
#include "cli/settings/sources.h"
#include "explain/difference.h"
#include "explain/summary.h"
#include "history/names.h"
#include "pipeline/build.h"
#include "pipeline/logbook.h"
#include "pipeline/run_record.h"
#include "support/finally.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

using imagebuild::PublishedImage;

bool is_snapshot(const PublishedImage& side) { return side.layers.empty(); }

/// A job has defaults that a plain build lacks. They are no change of the venv, unless the settings say otherwise.
void build_like(const PublishedImage& other, bool is_of_job, const Settings& settings, BuildRequest& request) {
  if (!other.inventory) {
    return;
  }
  if (is_snapshot(other)) {
    request.exported = Endpoint{registry::Location::of_snapshot({})};
  }
  const auto is_inherited = [](const auto& named) { return !named.second.inherited_from.empty(); };
  if (is_of_job && settings.cpu_only.is_default) {
    request.cpu_only = other.inventory->cpu_only.has_value();
  }
  if (is_of_job && settings.inherit.is_default && std::ranges::any_of(other.inventory->packages, is_inherited)) {
    request.inherited = {"needed"};
  }
}

/// The image that a build with these settings would make. What would stop that build is only a warning here, since a
/// venv that has stopped working is the one to compare.
PublishedImage image_of_venv(const Call& call, const std::string& venv, const PublishedImage& other, bool is_of_job) {
  Assignments flags = call.flags;
  flags.insert(flags.begin(), {find_option("venv"), {venv}});
  const Settings settings = load_settings(flags);
  BuildRequest request = check_request(settings, Text::of(venv, fmt::format("`{}`", venv)));
  build_like(other, is_of_job, settings, request);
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

pipeline::ImageSummary summarise_image(const Call& call, const std::string& operand) {
  if (is_folder(operand) && !stat_path(fs::path(operand) / "oci-layout") && !pipeline::record_of_run(operand) &&
      !pipeline::snapshot_named(operand)) {
    throw Error(Failure::usage, fmt::format("`{}` is neither an image nor a venv: it holds no `pyvenv.cfg`", operand),
                "name the venv's own folder, or an image such as `HOST/REPO:TAG` or `oci:DIR:TAG`");
  }
  return read_operand(call, operand);
}

/// Whether a job was given this image, as far as this user's history or the operand itself tells.
bool was_given_to_job(const Call& call, const std::string& operand, const pipeline::ImageSummary& summary) {
  const registry::Location named = image_endpoint(call.settings, operand).location;
  const auto folder = history_folder();
  return pipeline::record_of_run(operand) ||
         (folder && pipeline::has_had_job(*folder, summary.image ? history::image_in(named, summary.digest) : named));
}

/// Images first, so that a mistyped name is found before a venv is packed.
std::array<PublishedImage, 2> summarise_sides(const Call& call) {
  std::array<PublishedImage, 2> sides;
  bool is_of_job = false;
  for (std::size_t i = 0; i < sides.size(); ++i) {
    if (const std::string& operand = call.operands.at(i); !is_venv_operand(operand)) {
      const pipeline::ImageSummary summary = summarise_image(call, operand);
      is_of_job = is_venv_operand(call.operands.at(1 - i)) && was_given_to_job(call, operand, summary);
      sides[i] = static_cast<const PublishedImage&>(summary);
    }
  }
  for (std::size_t i = 0; i < sides.size(); ++i) {
    if (const std::string& operand = call.operands.at(i); is_venv_operand(operand)) {
      sides[i] = image_of_venv(call, operand, sides[1 - i], is_of_job);
    }
  }
  // A snapshot has no base to compare.
  if (auto& [before, after] = sides;
      before.inventory && after.inventory && (is_snapshot(before) || is_snapshot(after))) {
    after.inventory->base = before.inventory->base;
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

std::string describe_difference(const explain::Difference& difference, bool knows_packages, bool compares_layers) {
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
