#include "cli/outputs.h"

#include "export/dir/output.h"
#include "export/sif/output.h"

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

void write_export(const BuildRequest& request, const imagebuild::Draft& draft, const scanner::Environment& environment,
                  const scanner::Interpreter& interpreter, Pipeline& pipeline) {
  Report& report = pipeline.report;
  switch (request.exported->kind) {
    case Export::Kind::directory:
      pipeline.status.begin("writing the snapshot");
      report.snapshot = exports::write_directory(request.exported->path, draft, environment, interpreter,
                                                 request.build.epoch, pipeline.workspace);
      append(report.findings, report.snapshot->findings);
      break;
    case Export::Kind::sif:
      pipeline.status.begin("writing the SIF");
      report.sif = exports::write_sif({request.exported->path, request.sif_base, request.build.epoch}, draft,
                                      environment, interpreter, pipeline.workspace);
      break;
  }
}

void report_image(imagebuild::PublishedImage image, const Endpoint& target, const registry::Store& store,
                  Report& report) {
  report_edits(image.edits, report);
  append(report.findings, store.findings());
  report.image = store.image_name(image.digest, target.location.tag.empty() ? image.tag : target.location.tag);
  report.published = std::move(image);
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

void write_outputs(const BuildRequest& request, const std::vector<imagebuild::Destination>& destinations,
                   imagebuild::Draft draft, const scanner::Environment& environment,
                   const scanner::Interpreter& interpreter, Pipeline& pipeline) {
  imagebuild::Workspace& workspace = pipeline.workspace;
  if (request.exported) {
    write_export(request, draft, environment, interpreter, pipeline);
  }
  if (destinations.empty()) {
    report_edits(scanner::find_edits(environment, workspace.memo, workspace.jobs), pipeline.report);
    return;
  }
  pipeline.status.begin("publishing");
  report_image(imagebuild::publish(std::move(draft), environment, interpreter, destinations, request.build, workspace),
               request.targets.front(), *destinations.front().store, pipeline.report);
}

}  // namespace cswbuild::cli
