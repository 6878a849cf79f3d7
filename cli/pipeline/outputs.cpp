#include "cli/pipeline/outputs.h"

#include "explain/sbom.h"
#include "export/dir/output.h"
#include "export/sif/output.h"
#include "registry/open.h"

namespace cswbuild::cli {
namespace {

void check_export(const Export& output) {
  switch (output.kind) {
    case Export::Kind::directory:
      exports::check_directory(output.path);
      break;
    case Export::Kind::sif:
      exports::check_sif(output.path);
      break;
  }
}

void report_snapshot(const exports::Snapshot& snapshot, Report& report) {
  append(report.findings, snapshot.findings);
  report.fields["mount_dirs"] = snapshot.mount_dirs;
  report.fields["python_paths"] = snapshot.python_paths;
  report.fields["snapshot"] = {{"path", snapshot.path},
                               {"written_files", snapshot.written_files},
                               {"written_bytes", snapshot.written_bytes},
                               {"linked_files", snapshot.linked_files}};
}

void report_sif(const exports::Sif& sif, Report& report) {
  report.fields["image"] = sif.path;
  report.fields["sif"] = {{"path", sif.path}, {"size", sif.size}, {"written", sif.is_new}};
  if (sif.overlay) {
    report.fields["sif"]["overlay"] = *sif.overlay;
  }
}

Outputs write_export(const BuildRequest& request, const DraftedVenv& venv, Pipeline& pipeline) {
  Outputs outputs;
  switch (request.exported->kind) {
    case Export::Kind::directory:
      pipeline.status.begin("writing the snapshot");
      outputs.snapshot = exports::write_directory(request.exported->path, venv.draft, venv.environment,
                                                  venv.interpreter, request.build.epoch, pipeline.workspace);
      report_snapshot(*outputs.snapshot, pipeline.report);
      break;
    case Export::Kind::sif:
      pipeline.status.begin("writing the SIF");
      outputs.sif = exports::write_sif({request.exported->path, request.sif_base, request.build.epoch}, venv.draft,
                                       venv.environment, venv.interpreter, pipeline.workspace);
      report_sif(*outputs.sif, pipeline.report);
      break;
  }
  return outputs;
}

}  // namespace

std::vector<imagebuild::Destination> prepare_outputs(const BuildRequest& request) {
  if (request.exported) {
    attributed_to(request.exported->source, [&] { check_export(*request.exported); });
  }
  std::vector<imagebuild::Destination> destinations;
  for (const Endpoint& target : request.targets) {
    imagebuild::Destination destination{.tags = request.tags};
    if (!target.location.tag.empty()) {
      destination.tags.push_back(target.location.tag);
    }
    attributed_to(target.source, [&] {
      destination.store = registry::open_store(target.location, target.options);
      destination.store->connect();
    });
    destinations.push_back(std::move(destination));
  }
  return destinations;
}

Outputs write_outputs(const BuildRequest& request, DraftedVenv venv, Pipeline& pipeline) {
  Outputs outputs = request.exported ? write_export(request, venv, pipeline) : Outputs{};
  if (venv.destinations.empty()) {
    look_for_edits(venv.environment, venv.draft.from_wheels, pipeline);
    if (request.sbom) {
      pipeline.report.findings.push_back({.code = Code::sbom_not_attached,
                                          .message = "`--sbom` has no effect: a SIF or a folder cannot carry an SBOM",
                                          .hint = "add `--registry`, or write an `oci:` output"});
    }
    return outputs;
  }
  pipeline.status.begin("publishing");
  const imagebuild::PublishedImage& image = outputs.published.emplace(
      imagebuild::publish(std::move(venv.draft), venv.environment, venv.interpreter, venv.destinations, request.build,
                          pipeline.workspace, request.sbom ? explain::sbom_attachment : imagebuild::Describe()));
  const registry::Store& store = *venv.destinations.front().store;
  const std::string& named_tag = request.targets.front().location.tag;
  outputs.image_name = store.image_name(image.digest, named_tag.empty() ? image.tag : named_tag);
  report_edits(image.edits, pipeline.report);
  append(pipeline.report.findings, store.findings());
  report_image(outputs.image_name, image, pipeline.report);
  return outputs;
}

}  // namespace cswbuild::cli
