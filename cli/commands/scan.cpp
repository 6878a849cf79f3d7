#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/report/render.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "pipeline/build.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

constexpr std::size_t unowned_files_shown = 20;

std::string notes_on(const pipeline::Package& package) {
  std::string notes = package.origin == resolver::Origin::conda ? "from conda" : "";
  if (!package.url.empty()) {
    notes = fmt::format("{} {}", package.origin == resolver::Origin::editable ? "editable from" : "from", package.url);
  }
  if (package.modified && !package.modified->empty()) {
    notes += fmt::format("{}{} modified", notes.empty() ? "" : "; ", count_of(package.modified->size(), "file"));
  }
  return notes;
}

std::string package_table(const std::vector<pipeline::Package>& packages) {
  std::vector<Row> rows;
  rows.reserve(packages.size());
  for (const pipeline::Package& package : packages) {
    rows.push_back(
        {package.name, package.version, std::to_string(package.files), human_size(package.size), notes_on(package)});
  }
  return render_table({{"Name"}, {"Version"}, {"Files", true}, {"Size", true}, {"Notes"}}, std::move(rows));
}

std::string outside_table(const scanner::OutsidePackages& packages) {
  if (packages.empty()) {
    return {};
  }
  std::vector<Row> rows;
  rows.reserve(packages.size());
  for (const scanner::OutsidePackage& package : packages) {
    rows.push_back({package.name, package.version, std::string(scanner::place_name(package.place)),
                    package.folder + (package.hides_own ? " (hides the venv's)" : "")});
  }
  return fmt::format("\n{} outside the venv, which `--inherit` can ship:\n", count_of(packages.size(), "package")) +
         render_table({{"Name"}, {"Version"}, {"Place"}, {"Folder"}}, std::move(rows));
}

Json outside_json(const scanner::OutsidePackage& package) {
  return {{"name", package.name},
          {"version", package.version},
          {"place", scanner::place_name(package.place)},
          {"folder", package.folder},
          {"hides_venvs", package.hides_own}};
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

}  // namespace

void scan_command(const Call& call) {
  const VenvRequest request = venv_request(call.settings);
  Status status(call.console, call.report);
  const auto [unowned, outside] = pipeline::list_venv(request, exclusions_of(call.settings), status);
  call.report.fields["unowned"] = unowned.all;
  call.report.fields["outside"] = json_array(outside, outside_json);
  call.report.text =
      package_table(held(call.report.packages)) + outside_table(outside) +
      (call.console.verbosity() == Verbosity::verbose ? unowned_list(unowned.all, unowned.all.size())
                                                      : unowned_list(unowned.added, unowned_files_shown));
}

}  // namespace cswbuild::cli
