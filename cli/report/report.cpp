#include "cli/report/report.h"

#include "cli/report/render.h"

namespace cswbuild::cli {
namespace {

Json package_json(const pipeline::Package& package) {
  Json json{{"name", package.name},
            {"version", package.version},
            {"origin", resolver::origin_name(package.origin)},
            {"source", package.from_wheel ? "wheel" : "venv"},
            {"place", scanner::place_name(package.place)},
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

Json referrer_json(const registry::Descriptor& referrer) {
  return {{"digest", referrer.digest.text()}, {"type", referrer.artifact_type}};
}

Json finding_json(const Finding& finding) {
  return {{"level", level_name(finding.level)},
          {"code", facts_of(finding.code).name},
          {"package", finding.package},
          {"message", finding.message},
          {"hint", finding.hint},
          {"details", finding.details}};
}

}  // namespace

Json layer_json(const imagebuild::PublishedLayer& layer) {
  using enum registry::Transfer;
  return {{"digest", layer.descriptor.digest.text()},
          {"size", layer.descriptor.size},
          {"name", layer.name},
          {"packages", layer.packages},
          {"action", layer.transfer == uploaded ? "uploaded" : (layer.transfer == mounted ? "mounted" : "present")}};
}

void report_image(const std::string& name, const imagebuild::PublishedImage& image, Report& report) {
  report.fields["image"] = name;
  report.fields["digest"] = image.digest.text();
  report.fields["tag"] = image.tag;
  report.fields["uploaded_bytes"] = image.uploaded_bytes;
  report.fields["layers"] = json_array(image.layers, layer_json);
  report.fields["referrers"] = json_array(image.referrers, referrer_json);
}

void report_outputs(const pipeline::Outputs& outputs, Report& report) {
  if (const auto& snapshot = outputs.snapshot) {
    report.fields["mount_dirs"] = snapshot->mount_dirs;
    report.fields["python_paths"] = snapshot->python_paths;
    report.fields["snapshot"] = {{"path", snapshot->path},
                                 {"written_files", snapshot->tally.written_files},
                                 {"written_bytes", snapshot->tally.written_bytes},
                                 {"linked_files", snapshot->tally.linked_files}};
  }

  if (const auto& sif = outputs.sif) {
    report.fields["image"] = sif->path;
    report.fields["sif"] = {
        {"path", sif->path}, {"size", sif->size}, {"written", sif->is_new}, {"needs_overlay", sif->needs_overlay}};
    if (const auto& overlay = sif->overlay) {
      report.fields["sif"]["overlay"] = *overlay;
    }
  }
  if (outputs.published) {
    report_image(outputs.image_name, *outputs.published, report);
  }
}

std::string report_json(const Report& report) {
  Json json = report.fields;
  json["schema"] = 1;
  json["findings"] = json_array(report.findings, finding_json);
  if (report.packages) {
    json["packages"] = json_array(*report.packages, package_json);
  }
  if (const auto& rehearsal = report.rehearsal) {
    json["rehearsal"] = {{"imports", rehearsal->imports},
                         {"loader", rehearsal->loader},
                         {"runtime", rehearsal->runtime},
                         {"has_batch", rehearsal->has_batch},
                         {"remembered", rehearsal->is_remembered}};
  }
  return printable_json(to_text(json, 2)) + "\n";
}

Finding as_finding(const Error& error) {
  using enum Failure;
  const Code general =
      error.failure() == usage ? Code::usage : (error.failure() == checks ? Code::checks_failed : Code::unfinished);
  return {.code = error.code() == Code::none ? general : error.code(),
          .level = Level::error,
          .message = error.what(),
          .hint = error.hint()};
}

}  // namespace cswbuild::cli
