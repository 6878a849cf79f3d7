#include "pipeline/build.h"

#include <fmt/core.h>

#include "contents/scaffolding.h"
#include "explain/null_store.h"
#include "explain/sbom.h"
#include "imagebuild/stored_inventory.h"
#include "imagebuild/take_inventory.h"
#include "pipeline/existing_image.h"
#include "pipeline/inheritance.h"
#include "registry/open.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

void look_for_edits(const imagebuild::Draft& draft, const scanner::Environment& environment, Session& session) {
  session.observer.begin("looking for edits");
  session.add_edits(imagebuild::find_shipped_edits(draft, environment, session.workspace));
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

using registry::Location;

void note_export(const history::ImageInfo& info, bool is_new, const DraftedVenv& drafted, Session& session) {
  session.logbook.note_build(info, is_new, [&] {
    return imagebuild::take_inventory(drafted.draft, drafted.venv.environment, drafted.interpreter.target,
                                      session.workspace);
  });
}

std::uint64_t size_of(const imagebuild::Draft& draft) {
  std::uint64_t size = 0;
  std::ranges::for_each(draft.bundles, [&](const contents::Bundle& bundle) { size += total_size(bundle.entries); });
  return size;
}

Outputs export_sif(const fs::path& path, const std::optional<fs::path>& folder, const BuildRequest& request,
                   const DraftedVenv& drafted, Session& session) {
  session.observer.begin("writing the SIF");
  const auto choose_path = [&](const std::string& content_name) {
    fs::path chosen = folder ? *folder / content_name : path;
    session.logbook.hold(Location::of_sif(chosen));
    return chosen;
  };
  const exports::Sif sif =
      exports::write_sif({choose_path, request.sif_base, request.build.epoch, request.flatten}, drafted.draft,
                         drafted.venv.environment, drafted.interpreter, session.workspace);
  const history::ImageInfo info{.image = Location::of_sif(sif.written_file()),
                                .place = folder ? std::optional(Location::of_sif(*folder)) : std::nullopt,
                                .venv = drafted.venv.environment.root,
                                .size = sif.size};
  if (info.place && !session.logbook.claim(info.image, *info.place, nullptr, !sif.is_new)) {
    throw pruned_meanwhile(info.image);
  }
  note_export(info, sif.is_new, drafted, session);
  return {.sif = sif, .known_as = info.image};
}

Outputs export_snapshot(const fs::path& folder, const BuildRequest& request, const DraftedVenv& drafted,
                        Session& session) {
  session.observer.begin("writing the snapshot");
  const exports::Snapshot snapshot = exports::write_directory(
      folder, drafted.draft, drafted.venv.environment, drafted.interpreter, request.build.epoch, session.workspace,
      [&](const fs::path& path) { session.logbook.hold(Location::of_snapshot(path)); });
  const history::ImageInfo info{.image = Location::of_snapshot(snapshot.path),
                                .place = Location::of_snapshot(folder),
                                .venv = drafted.venv.environment.root,
                                .size = size_of(drafted.draft)};
  if (!session.logbook.claim(info.image, Location::of_snapshot(folder), nullptr, !snapshot.is_new)) {
    throw pruned_meanwhile(info.image);
  }
  for (const std::string& tag : request.tags) {
    exports::tag_snapshot(snapshot.path, tag);
  }
  append(session.findings, snapshot.findings);
  note_export(info, snapshot.is_new, drafted, session);
  return {.snapshot = snapshot, .known_as = info.image};
}

Outputs write_export(const Export& output, const std::optional<fs::path>& sif_folder, const BuildRequest& request,
                     const DraftedVenv& drafted, Session& session) {
  return registry::again_if_blob_missing([&] {
    return output.kind == Export::Kind::sif ? export_sif(output.path, sif_folder, request, drafted, session)
                                            : export_snapshot(output.path, request, drafted, session);
  });
}

/// The drafted destinations, each of which claims the image once it has it. An archive is one user's, and takes no
/// claim.
std::vector<imagebuild::Destination> claiming_destinations(const BuildRequest& request, const DraftedVenv& drafted,
                                                           Logbook& logbook) {
  std::vector<imagebuild::Destination> destinations = drafted.destinations;
  for (std::size_t i = 0; i < destinations.size(); ++i) {
    if (const Location& target = request.targets[i].location; !target.is_archive()) {
      destinations[i].claim = [&logbook, target, store = destinations[i].store](const registry::Digest& digest,
                                                                                bool was_there) {
        return logbook.claim(history::image_in(target, digest), history::place_of(target), store, was_there);
      };
    }
  }
  return destinations;
}

void note_published(const imagebuild::PublishedImage& image, const Location& target, bool was_there,
                    const fs::path& venv, Logbook& logbook) {
  history::ImageInfo info{.image = history::image_in(target, image.digest),
                          .place = target.is_archive() ? std::nullopt : std::optional(history::place_of(target)),
                          .digest = image.digest.text(),
                          .venv = venv,
                          .was_there = was_there && !target.is_archive()};
  for (const imagebuild::PublishedLayer& layer : image.layers) {
    info.size += layer.descriptor.size;
  }
  logbook.note_build(std::move(info), target.is_archive(), [&] { return held(image.inventory); });
}

/// An archive holds one image, so writing it would replace the base.
void require_base_survives(const BuildRequest& request) {
  for (const Endpoint& target : request.targets) {
    if (request.base && target.location.is_archive() && request.base->location.is_archive() &&
        real_location(target.location.path) == real_location(request.base->location.path)) {
      throw Error(Failure::usage, fmt::format("`{}` is both the base and the output", target.location.path.native()),
                  "name another file with `--output`");
    }
  }
}

/// Bytecode adds up to a half to the files, and compression saves a half or more.
std::string describe_room(std::uint64_t size, const BuildRequest& request) {
  const bool is_snapshot = request.exported && request.exported->kind == Export::Kind::directory;
  return is_snapshot ? fmt::format("a whole snapshot needs up to {}", human_size(size + (size / 2)))
                     : fmt::format("the image needs up to {}, besides a base that it copies", human_size(size));
}

Outputs write_all(const BuildRequest& request, DraftedVenv drafted, Session& session,
                  const std::optional<fs::path>& sif_folder) {
  Outputs outputs =
      request.exported ? write_export(*request.exported, sif_folder, request, drafted, session) : Outputs{};
  session.observer.wrote(outputs);
  if (drafted.destinations.empty()) {
    look_for_edits(drafted.draft, drafted.venv.environment, session);
    if (request.sbom) {
      session.findings.push_back({.code = Code::sbom_not_attached,
                                  .message = "`--sbom` has no effect: a SIF or a folder cannot carry an SBOM",
                                  .hint = "add `--registry`, or write an `oci:` output"});
    }
    return outputs;
  }
  session.observer.begin("publishing");
  const auto hold = [&](const registry::Digest& digest) {
    for (const Endpoint& target : request.targets) {
      session.logbook.hold(history::image_in(target.location, digest));
    }
  };
  const imagebuild::Route route{claiming_destinations(request, drafted, session.logbook), donors_of(request, drafted),
                                hold};
  const imagebuild::PublishedImage& image = outputs.published.emplace(
      imagebuild::publish(std::move(drafted.draft), drafted.venv.environment, drafted.interpreter, route, request.build,
                          session.workspace, request.sbom ? explain::sbom_attachment : imagebuild::Describe()));
  const registry::Store& store = *drafted.destinations.front().store;
  const std::string& named_tag = request.targets.front().location.tag;
  outputs.image_name = store.image_name(image.digest, named_tag.empty() ? image.tag : named_tag);
  outputs.known_as = history::image_in(request.targets.front().location, image.digest);
  for (std::size_t i = 0; i < request.targets.size(); ++i) {
    note_published(image, request.targets[i].location, !image.new_in.contains(drafted.destinations[i].store.get()),
                   drafted.venv.environment.root, session.logbook);
  }
  session.observer.wrote(outputs);
  session.add_edits(image.edits);
  append(session.findings, image.findings);
  append(session.findings, store.findings());
  return outputs;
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
  look_for_edits(drafted.draft, drafted.venv.environment, session);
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
  look_for_edits({}, environment, session);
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

Outputs write_outputs(const BuildRequest& request, DraftedVenv drafted, Session& session,
                      const std::optional<fs::path>& sif_folder) {
  require_base_survives(request);
  if (const auto& base = drafted.draft.base.image; request.base && base && imagebuild::has_inventory(base->config)) {
    keep_from_prunes(*request.base, *base->store, base->raw_manifest.digest(), session.logbook);
  }
  std::uint64_t size = size_of(drafted.draft);
  std::ranges::for_each(drafted.draft.host_layers,
                        [&](const base::HostLayer& layer) { size += total_size(layer.entries); });
  try {
    return write_all(request, std::move(drafted), session, sif_folder);
  } catch (const Error& error) {
    if (!error.is_out_of_room()) {
      throw;
    }
    throw Error(error.failure(), fmt::format("{}; {}", error.what(), describe_room(size, request)), error.hint());
  }
}

}  // namespace cswbuild::pipeline
