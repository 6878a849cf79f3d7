#include "cli/report/report.h"

#include "cli/report/render.h"
#include "support/json.h"

namespace cswbuild::cli {
namespace {

Json json_of(const ReportedPackage& package) {
  Json json{{"name", package.name},
            {"version", package.version},
            {"origin", resolver::origin_name(package.origin)},
            {"source", package.from_wheel ? "wheel" : "venv"},
            {"files", package.files},
            {"size", package.size}};
  if (package.published) {
    json["yanked"] = package.published->yanked;
    json["wheel_fits"] = package.published->wheel_fits;
  }
  if (package.modified) {
    json["modified"] = *package.modified;
  }
  return json;
}

Json json_of(const imagebuild::PublishedLayer& layer) {
  using enum registry::Transfer;
  return {{"digest", layer.descriptor.digest.text()},
          {"size", layer.descriptor.size},
          {"name", layer.name},
          {"packages", layer.packages},
          {"action", layer.transfer == uploaded ? "uploaded" : (layer.transfer == mounted ? "mounted" : "present")}};
}

Json json_of(const resolver::MirroredWheel& wheel) {
  return {{"name", wheel.name},
          {"version", wheel.version},
          {"action", resolver::action_name(wheel.action)},
          {"file", wheel.file}};
}

Json json_of(const ReportedSetting& setting) {
  return {{"name", setting.name}, {"values", setting.values}, {"source", setting.source}};
}

Json json_of(const ReportedFile& file) { return {{"role", file.role}, {"path", file.path}, {"state", file.state}}; }

Json json_of(const Trial& trial) {
  return {
      {"name", trial.name}, {"result", result_name(trial.result)}, {"message", trial.message}, {"hint", trial.hint}};
}

Json json_of(const CacheSection& section) {
  return {{"name", section.name}, {"files", section.use.files}, {"size", section.use.bytes}};
}

Json json_of(const registry::Listing& image) { return {{"tag", image.name}, {"digest", image.digest.text()}}; }

Json json_of(const explain::Change& change) {
  return {{"kind", change.kind},
          {"package", change.subject},
          {"before", change.before},
          {"after", change.after},
          {"file", change.file}};
}

Json json_of(const Finding& finding) {
  return {{"level", level_name(finding.level)},
          {"code", finding.code},
          {"package", finding.package},
          {"message", finding.message},
          {"hint", finding.hint}};
}

Json json_of(const cluster::Measurement& measurement) {
  return {{"tasks", measurement.tasks},
          {"cpus", measurement.cpus},
          {"samples_per_second", measurement.samples_per_second},
          {"spread", measurement.spread},
          {"samples_per_batch", measurement.samples_per_batch},
          {"peak_memory", measurement.peak_memory}};
}

Json json_of(const cluster::JobSize& size) {
  return {{"total_nodes", size.total_nodes},
          {"tasks_per_node", size.tasks_per_node},
          {"cpus_per_task", size.cpus_per_task},
          {"estimated_samples_per_second", size.samples_per_second}};
}

template <class Item>
Json json_array_of(const std::vector<Item>& items) {
  Json array = Json::array();
  for (const Item& item : items) {
    array.push_back(json_of(item));
  }
  return array;
}

void add_analysis(Json& json, const cluster::Analysis& analysis) {
  json["measurements"] = json_array_of(analysis.measurements);
  json["estimate"] = json_of(analysis.estimate);
  json["recommendation"] = json_of(analysis.recommended);
  if (analysis.target_rate) {
    json["target_rate"] = *analysis.target_rate;
    json["meets_target"] = analysis.meets_target;
  }
}

void add_explanations(const Report& report, Json& json) {
  if (report.difference) {
    json["changes"] = json_array_of(report.difference->changes);
    json["new_layers"] = json_array_of(report.difference->new_layers);
    json["push_bytes"] = report.difference->push_bytes;
  }
  if (report.sbom) {
    json["sbom"] = parse_json(*report.sbom, "the SBOM");
  }
}

}  // namespace

std::string report_json(const Report& report) {
  Json json{{"schema", 1}, {"findings", json_array_of(report.findings)}};
  if (report.command) {
    json["command"] = *report.command;
  }
  if (report.image) {
    json["image"] = *report.image;
  }
  if (report.published) {
    json["digest"] = report.published->digest.text();
    json["tag"] = report.published->tag;
    json["uploaded_bytes"] = report.published->uploaded_bytes;
    json["layers"] = json_array_of(report.published->layers);
  }
  if (const auto& snapshot = report.snapshot) {
    json["mount_dirs"] = snapshot->mount_dirs;
    json["python_paths"] = snapshot->python_paths;
    json["snapshot"] = {{"path", snapshot->path},
                        {"written_files", snapshot->written_files},
                        {"written_bytes", snapshot->written_bytes},
                        {"linked_files", snapshot->linked_files}};
  }
  if (const auto& sif = report.sif) {
    json["image"] = report.image.value_or(sif->path);
    json["sif"] = {{"path", sif->path}, {"size", sif->size}, {"written", sif->is_new}};
    if (sif->overlay) {
      json["sif"]["overlay"] = *sif->overlay;
    }
  }
  if (report.packages) {
    json["packages"] = json_array_of(*report.packages);
  }
  if (report.mirror) {
    json["wheel_cache"] = report.mirror->folder.native();
    json["fetched_bytes"] = report.mirror->fetched_bytes;
    json["wheels"] = json_array_of(report.mirror->wheels);
  }
  if (report.analysis) {
    add_analysis(json, *report.analysis);
  }
  if (report.hook) {
    json["hook"] = {{"state", cluster::state_name(report.hook->state)},
                    {"file", report.hook->file.native()},
                    {"program", report.hook->program.value_or("").native()}};
  }
  if (report.config) {
    json["settings"] = json_array_of(report.config->settings);
    json["files"] = json_array_of(report.config->files);
    json["cluster"] = json_array_of(report.config->cluster);
  }
  if (report.trials) {
    json["checks"] = json_array_of(*report.trials);
  }
  if (const auto& storage = report.storage) {
    json["cache"] = {{"path", storage->cache_folder.native()},
                     {"limit", storage->cache_limit},
                     {"sections", json_array_of(storage->sections)}};
    json["layout"] = {{"path", storage->layout_folder.native()},
                      {"size", storage->layout.blobs.bytes},
                      {"images", json_array_of(storage->layout.images)}};
    json["freed_bytes"] = storage->freed_bytes.value_or(0);
  }
  if (report.unowned) {
    json["unowned"] = *report.unowned;
  }
  add_explanations(report, json);
  return to_text(json, 2) + "\n";
}

Finding as_finding(const Error& error) {
  using enum Failure;
  const char* general =
      error.failure() == usage ? "usage" : (error.failure() == checks ? "checks-failed" : "unfinished");
  return {.level = Level::error,
          .code = error.code().empty() ? general : error.code(),
          .message = error.what(),
          .hint = error.hint()};
}

}  // namespace cswbuild::cli
