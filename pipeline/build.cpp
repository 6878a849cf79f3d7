#include "pipeline/build.h"

#include <fmt/core.h>

#include "contents/scaffolding.h"
#include "explain/null_store.h"
#include "explain/sbom.h"
#include "history/shelf.h"
#include "imagebuild/take_inventory.h"
#include "pipeline/inheritance.h"
#include "registry/open.h"
#include "support/held.h"

namespace cswbuild::pipeline {
namespace {

void look_for_edits(const scanner::Environment& environment, Session& session) {
  session.observer.begin("looking for edits");
  session.add_edits(imagebuild::find_shipped_edits(environment, session.survey.from_wheels, session.workspace));
}

/// A scan does without an interpreter that is gone.
std::vector<fs::path> parents_site_folders(const scanner::Environment& environment, Session& session) {
  try {
    return environment.system_site_packages
               ? scanner::probe_interpreter(environment, session.workspace.memo).system_site_folders
               : std::vector<fs::path>();
  } catch (const Error& error) {
    session.findings.push_back({.code = Code::system_site_packages,
                                .message = fmt::format("the system site packages are not listed: {}", error.what()),
                                .hint = error.hint()});
    return {};
  }
}

/// The target comes first, since its layers need not even be mounted.
std::vector<imagebuild::Donor> donors_of(const BuildRequest& request, const DraftedVenv& drafted) {
  std::vector<imagebuild::Donor> donors;
  if (!request.cache_from.empty() && drafted.destinations.front().is_registry) {
    donors.push_back({drafted.destinations.front().store, request.targets.front().location, true});
  }
  for (const Endpoint& source : request.cache_from) {
    const bool is_target = source.location.text() == request.targets.front().location.text();
    donors.push_back({registry::open_store(source.location, source.options), source.location, is_target});
  }
  return donors;
}

/// `origin` lacks only the venv.
void note_export(history::Origin origin, bool is_new, const DraftedVenv& drafted, Session& session) {
  const scanner::Environment& environment = drafted.venv.environment;
  origin.venv = environment.root;
  session.logbook.note_build(std::move(origin), is_new, [&] {
    return imagebuild::take_inventory(environment, drafted.interpreter.target, session.workspace);
  });
}

Outputs export_sif(const fs::path& path, const BuildRequest& request, const DraftedVenv& drafted, Session& session) {
  session.observer.begin("writing the SIF");
  const std::string name = "sif:" + path.native();
  session.logbook.claim(name);
  const exports::Sif sif =
      exports::write_sif({path, request.sif_base, request.build.epoch, request.flatten}, drafted.draft,
                         drafted.venv.environment, drafted.interpreter, session.workspace);
  note_export({.image = name, .size = stat_file(path).value_or(FileStat()).size}, sif.is_new, drafted, session);
  return {.sif = sif, .known_as = name};
}

Outputs export_snapshot(const fs::path& folder, const BuildRequest& request, const DraftedVenv& drafted,
                        Session& session) {
  session.observer.begin("writing the snapshot");
  const exports::Snapshot snapshot = exports::write_directory(
      folder, drafted.draft, drafted.venv.environment, drafted.interpreter, request.build.epoch, session.workspace,
      [&](const fs::path& path) { session.logbook.claim("dir:" + path.native()); });
  append(session.findings, snapshot.findings);
  history::Origin origin{.image = "dir:" + snapshot.path, .place = "dir:" + folder.native()};
  for (const contents::Bundle& bundle : drafted.draft.bundles) {
    origin.size += total_size(bundle.entries);
  }
  note_export(origin, snapshot.is_new, drafted, session);
  return {.snapshot = snapshot, .known_as = origin.image};
}

Outputs write_export(const Export& output, const BuildRequest& request, const DraftedVenv& drafted, Session& session) {
  return (output.kind == Export::Kind::sif ? export_sif : export_snapshot)(output.path, request, drafted, session);
}

void note_published(const imagebuild::PublishedImage& image, const registry::Location& target, const fs::path& venv,
                    Logbook& logbook) {
  using enum registry::Location::Kind;
  const bool is_archive = target.kind == oci_archive || target.kind == docker_archive;
  history::Origin origin{.image = history::image_name(target, image.digest),
                         .place = is_archive ? "" : history::place_name(target),
                         .digest = image.digest.text(),
                         .venv = venv,
                         .was_there = image.was_there && target.kind == registry::Location::Kind::registry};
  for (const imagebuild::PublishedLayer& layer : image.layers) {
    origin.size += layer.descriptor.size;
  }
  logbook.note_build(std::move(origin), is_archive, [&] { return held(image.inventory); });
}

}  // namespace

Outputs build(const BuildRequest& request, Observer& observer) {
  Session session(request.venv, observer);
  DraftedVenv drafted = draft_venv("building", request, session);
  require_no_errors(request, session.findings);
  return write_outputs(request, std::move(drafted), session);
}

std::size_t check_venv(const BuildRequest& request, Observer& observer) {
  Session session(request.venv, observer);
  DraftedVenv drafted = draft_venv("checking", request, session);
  look_for_edits(drafted.venv.environment, session);
  const auto errors = std::ranges::count(session.findings, Level::error, &Finding::level);
  require_no_errors(request, session.findings);
  imagebuild::plan_image(drafted.draft, {}, request.build.max_layers);
  return errors;
}

imagebuild::PublishedImage foresee(const BuildRequest& request, Observer& observer) {
  Session session(request.venv, observer);
  DraftedVenv drafted = draft_venv("reading", request, session);
  observer.begin("packing");
  return imagebuild::publish(std::move(drafted.draft), drafted.venv.environment, drafted.interpreter,
                             {.destinations = {{.store = explain::null_store()}}}, request.build, session.workspace);
}

Scanned scan(const VenvRequest& request, const std::vector<std::string>& excluded, Observer& observer) {
  Session session(request, observer);
  Selection& venv = session.survey.venv.emplace(scan_venv(request, excluded, session.workspace, observer));
  const scanner::Environment& environment = venv.environment;
  Memo& memo = session.workspace.memo;
  venv.outside = scanner::find_outside_packages(environment, parents_site_folders(environment, session), memo);
  exclude_outside(excluded, venv);
  append(session.findings, find_unknown_exclusions(excluded, venv));
  append(session.findings, environment.findings);
  look_for_edits(environment, session);
  Scanned scanned{.outside = venv.outside};
  UnownedFiles& unowned = scanned.unowned;
  for (const std::size_t index : environment.unowned) {
    const std::string& path = unowned.all.emplace_back(environment.files[index].path);
    if (!contents::is_host_scaffolding(environment, path)) {
      unowned.added.push_back(path);
    }
  }
  return scanned;
}

Outputs write_outputs(const BuildRequest& request, DraftedVenv drafted, Session& session) {
  Outputs outputs = request.exported ? write_export(*request.exported, request, drafted, session) : Outputs{};
  session.observer.wrote(outputs);
  if (drafted.destinations.empty()) {
    look_for_edits(drafted.venv.environment, session);
    if (request.sbom) {
      session.findings.push_back({.code = Code::sbom_not_attached,
                                  .message = "`--sbom` has no effect: a SIF or a folder cannot carry an SBOM",
                                  .hint = "add `--registry`, or write an `oci:` output"});
    }
    return outputs;
  }
  session.observer.begin("publishing");
  const auto claim = [&](const registry::Digest& digest) {
    for (const Endpoint& target : request.targets) {
      session.logbook.claim(history::image_name(target.location, digest));
    }
  };
  const imagebuild::PublishedImage& image = outputs.published.emplace(
      imagebuild::publish(std::move(drafted.draft), drafted.venv.environment, drafted.interpreter,
                          {drafted.destinations, donors_of(request, drafted), claim}, request.build, session.workspace,
                          request.sbom ? explain::sbom_attachment : imagebuild::Describe()));
  const registry::Store& store = *drafted.destinations.front().store;
  const std::string& named_tag = request.targets.front().location.tag;
  outputs.image_name = store.image_name(image.digest, named_tag.empty() ? image.tag : named_tag);
  outputs.known_as = history::image_name(request.targets.front().location, image.digest);
  for (const Endpoint& target : request.targets) {
    note_published(image, target.location, drafted.venv.environment.root, session.logbook);
  }
  session.observer.wrote(outputs);
  session.add_edits(image.edits);
  append(session.findings, image.findings);
  append(session.findings, store.findings());
  return outputs;
}

}  // namespace cswbuild::pipeline
