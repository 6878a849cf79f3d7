#include "cli/commands/diff_sides.h"

#include <fmt/core.h>

#include "cli/commands/image_operand.h"
#include "cli/report/status.h"
#include "cli/settings/additions.h"
#include "cli/settings/endpoints.h"
#include "cli/settings/request.h"
#include "cli/settings/sources.h"
#include "history/names.h"
#include "pipeline/run_record.h"
#include "pipeline/session.h"
#include "support/finally.h"

namespace cswbuild::cli {
namespace {

/// A job has defaults that a plain build lacks. They are no change of the venv, unless the settings say otherwise.
void build_like(const imagebuild::PublishedImage& other, bool is_of_job, const Settings& settings,
                BuildRequest& request) {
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

BuildRequest build_of_venv(const Call& call, const std::string& venv, const imagebuild::PublishedImage& other,
                           bool is_of_job) {
  Assignments flags = call.flags;
  flags.insert(flags.begin(), {find_option("venv"), {venv}});
  const Settings settings = load_settings(flags);
  BuildRequest request = check_request(settings, Text::of(venv, fmt::format("`{}`", venv)));
  build_like(other, is_of_job, settings, request);
  rehearse_only_to_add(request);
  request.resolve.revalidate = false;
  return request;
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

}  // namespace

std::array<DiffSide, 2> read_sides(const Call& call) {
  std::array<DiffSide, 2> sides;
  bool is_of_job = false;
  for (std::size_t i = 0; i < sides.size(); ++i) {
    if (const std::string& operand = call.operands.at(i); !is_venv_operand(operand)) {
      const pipeline::ImageSummary summary = summarise_image(call, operand);
      is_of_job = is_venv_operand(call.operands.at(1 - i)) && was_given_to_job(call, operand, summary);
      sides[i].summary = static_cast<const imagebuild::PublishedImage&>(summary);
    }
  }
  for (std::size_t i = 0; i < sides.size(); ++i) {
    if (const std::string& operand = call.operands.at(i); is_venv_operand(operand)) {
      sides[i].venv = build_of_venv(call, operand, sides[1 - i].summary, is_of_job);
    }
  }
  return sides;
}

void without_stopping(const Call& call, const std::vector<pipeline::Allowance>& allowed, std::string_view venv,
                      const std::function<void(pipeline::Observer&)>& work) {
  Report own;
  Status status(call.console, own);
  finally([&] { work(status); },
          [&] {
            pipeline::apply_allowances(allowed, own.findings);
            for (Finding& finding : own.findings) {
              if (finding.level == Level::error) {
                finding.level = Level::warning;
                finding.message += fmt::format("; this would stop a build of {}", venv);
                call.report.findings.push_back(std::move(finding));
              }
            }
          });
}

}  // namespace cswbuild::cli
