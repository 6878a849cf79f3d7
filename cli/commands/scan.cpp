#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/pipeline/pipeline.h"
#include "cli/report/render.h"
#include "contents/scaffolding.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

constexpr std::size_t unowned_files_shown = 20;

std::string notes_on(const scanner::Distribution& distribution, const ReportedPackage& package) {
  std::string notes;
  if (distribution.direct_url) {
    notes = fmt::format("{} {}", distribution.editable() ? "editable from" : "from", distribution.direct_url->url);
  }
  if (!package.modified->empty()) {
    notes += fmt::format("{}{} modified", notes.empty() ? "" : "; ", count_of(package.modified->size(), "file"));
  }
  return notes;
}

std::string package_table(const scanner::Environment& environment, const std::vector<ReportedPackage>& packages) {
  std::vector<Row> rows;
  for (std::size_t i = 0; i < packages.size(); ++i) {
    const ReportedPackage& package = packages[i];
    rows.push_back({package.name, package.version, std::to_string(package.files), human_size(package.size),
                    notes_on(environment.distributions[i], package)});
  }
  return render_table({{"Name"}, {"Version"}, {"Files", true}, {"Size", true}, {"Notes"}}, std::move(rows));
}

std::string unowned_list(const std::vector<std::string>& paths, std::size_t most) {
  if (paths.empty()) {
    return {};
  }
  std::string text = fmt::format("\n{} that no package owns:\n", count_of(paths.size(), "file"));
  for (std::size_t i = 0; i < std::min(paths.size(), most); ++i) {
    text += fmt::format("  {}\n", printable(paths[i]));
  }
  return paths.size() > most ? text + fmt::format("  and {} more, which `-v` lists\n", paths.size() - most) : text;
}

void list_venv(const VenvRequest& request, const std::vector<std::string>& excluded, Pipeline& pipeline) {
  Report& report = pipeline.report;
  const scanner::Environment& environment = scan_venv(request, excluded, pipeline);
  std::vector<std::string> unowned;
  unowned.reserve(environment.unowned.size());
  for (const std::size_t index : environment.unowned) {
    unowned.push_back(environment.files[index].path);
  }
  report.fields["unowned"] = unowned;
  look_for_edits(environment, {}, pipeline);

  const bool list_all = pipeline.console.verbosity() == Verbosity::verbose;
  if (!list_all) {
    std::erase_if(unowned, [&](const std::string& path) { return contents::is_host_scaffolding(environment, path); });
  }
  report.text = package_table(environment, *report.packages) +
                unowned_list(unowned, list_all ? unowned.size() : unowned_files_shown);
}

}  // namespace

void scan_command(const Call& call) {
  const VenvRequest request = venv_request(call.settings);
  const std::vector<std::string> excluded = exclusions_of(call.settings);
  run_pipeline(request, call.console, call.report, [&](Pipeline& pipeline) { list_venv(request, excluded, pipeline); });
}

}  // namespace cswbuild::cli
