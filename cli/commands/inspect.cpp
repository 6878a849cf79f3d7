#include <fmt/core.h>

#include <utility>

#include "cli/commands/image_operand.h"
#include "cli/commands/run_text.h"
#include "cli/commands/worker_reports.h"
#include "cli/report/render.h"
#include "cli/report/report.h"
#include "cli/settings/endpoints.h"
#include "history/run_json.h"
#include "pipeline/run_record.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

std::vector<std::string> edited_files(const imagebuild::InventoryPackage& package) {
  std::vector<std::string> files;
  files.reserve(package.modified.size());
  for (const auto& [file, hash] : package.modified) {
    files.push_back(file);
  }
  return files;
}

std::string describe_image(const pipeline::ImageSummary& summary, const std::string& name) {
  std::string text;
  const auto add = [&](std::string_view label, const std::string& value) { text += labelled_line(label, value); };
  std::uint64_t size = 0;
  for (const imagebuild::PublishedLayer& layer : summary.layers) {
    size += layer.descriptor.size;
  }
  add("digest", summary.digest.text());
  if (const auto& image = summary.image) {
    add("platform", image->config.platform.os + '/' + image->config.platform.architecture);
    add("size", fmt::format("{} in {}", human_size(size), count_of(summary.layers.size(), "layer")));
  } else {
    add("snapshot", name);
  }
  if (summary.inventory) {
    add("python", summary.inventory->python);
    add("base", summary.inventory->base);
    if (const auto& dropped = summary.inventory->cpu_only) {
      add("cpu-only", dropped->empty() ? "yes" : "yes, without " + quoted_list(*dropped));
    }
  }
  for (const registry::Descriptor& referrer : summary.referrers) {
    add("attached", fmt::format("{} {}", referrer.artifact_type, referrer.digest.text()));
  }
  return text;
}

/// Each edited file has a line.
std::string hand_edit_table(const imagebuild::Inventory& inventory) {
  std::vector<Row> rows;
  for (const auto& [name, package] : inventory.packages) {
    Row row{name, package.version, ""};
    for (const auto& [file, hash] : package.modified) {
      row.back() = fmt::format("`{}`", file);
      rows.push_back(std::exchange(row, Row(row.size())));
    }
  }
  return rows.empty() ? "No package was edited by hand.\n\n"
                      : render_table({{"Edited by hand"}, {"Version"}, {"File"}}, std::move(rows)) + "\n";
}

std::string editable_table(const imagebuild::Inventory& inventory) {
  std::vector<Row> rows;
  for (const auto& [name, package] : inventory.packages) {
    if (package.editable) {
      rows.push_back({name, package.version, std::to_string(package.files), human_size(package.size)});
    }
  }
  return rows.empty()
             ? ""
             : render_table({{"Editable"}, {"Version"}, {"Files", true}, {"Size", true}}, std::move(rows)) + "\n";
}

std::string package_table(const imagebuild::Inventory& inventory) {
  std::vector<Row> rows;
  rows.reserve(inventory.packages.size());
  for (const auto& [name, package] : inventory.packages) {
    rows.push_back(
        {name,
         package.version + (package.editable ? " (editable)" : "") + (package.cpu_only.empty() ? "" : " (CPU only)"),
         package.hash.empty() ? "" : human_size(package.size)});
  }
  return render_table({{"Package"}, {"Version"}, {"Size", true}}, std::move(rows));
}

std::string addition_table(const imagebuild::Inventory& inventory) {
  std::vector<Row> rows;
  rows.reserve(inventory.additions.size());
  for (const imagebuild::InventoryAddition& added : inventory.additions) {
    const std::string kind(contents::name_of_kind(added.kind));
    rows.push_back(added.kind == contents::Addition::Kind::variable ? Row{kind, added.name + "=" + added.value, ""}
                                                                    : Row{kind, added.name, human_size(added.size)});
  }
  return rows.empty() ? "" : render_table({{"Added"}, {"Name"}, {"Size", true}}, std::move(rows)) + "\n";
}

Json addition_json(const imagebuild::InventoryAddition& added) {
  return {{"kind", contents::name_of_kind(added.kind)},
          {"name", added.name},
          {"value", added.value},
          {"files", added.files},
          {"size", added.size}};
}

void report_inventory(const imagebuild::Inventory& inventory, Report& report) {
  report.fields["python"] = inventory.python;
  report.fields["base"] = inventory.base;
  report.fields["additions"] = json_array(inventory.additions, addition_json);
  if (inventory.cpu_only) {
    report.fields["cpu_only"] = {{"dropped", *inventory.cpu_only}, {"files", Json::object()}};
  }
  auto& packages = report.packages.emplace();
  for (const auto& [name, package] : inventory.packages) {
    for (const auto& [file, how] : package.cpu_only) {
      report.fields["cpu_only"]["files"][file] = how;
    }
    packages.push_back({.name = name,
                        .version = package.version,
                        .files = package.files,
                        .size = package.size,
                        .modified = edited_files(package)});
  }
}

}  // namespace

void inspect_command(const Call& call) {
  const std::string& operand = call.operands.at(0);
  pipeline::ImageSummary summary = read_operand(call, operand);
  Report& report = call.report;
  if (const auto& image = summary.image) {
    for (auto& referrer : registry::find_referrers_or_warn(*image->store, {summary.digest}, report.findings)) {
      summary.referrers.push_back(std::move(referrer.listing));
    }
    report.fields["annotations"] = image->manifest.annotations;
  }

  const std::string name = summary.image ? pipeline::image_of_run(operand).value_or(operand)
                                         : image_endpoint(call.settings, operand).location.text();
  report_image(name, summary, report);
  report.text = describe_image(summary, name);
  if (const auto record = pipeline::record_of_run(operand)) {
    const std::optional<history::Run> run = pipeline::read_run(*record);
    report.fields.update(history::run_fields(run));
    report.text += run ? describe_run(*run) : "";
    const auto& image = summary.image;
    show_worker_reports(
        fs::absolute(*record).parent_path(),
        image ? pipeline::Submitted::of_image(name, image->config)
              : pipeline::Submitted{.name = image_endpoint(call.settings, operand).location.path, .is_snapshot = true},
        report);
  }
  report.text += "\n";
  if (const auto& inventory = summary.inventory) {
    report_inventory(*inventory, report);
    report.text += hand_edit_table(*inventory) + editable_table(*inventory) + addition_table(*inventory) +
                   package_table(*inventory) + "\n";
  }
  report.text += summary.image ? layer_table(summary.layers) : "";
}

}  // namespace cswbuild::cli
