#include "pipeline/outputs.h"

#include <fmt/core.h>

#include "explain/sbom.h"
#include "export/dir/read_ahead.h"
#include "imagebuild/stored_inventory.h"
#include "imagebuild/take_inventory.h"
#include "pipeline/existing_image.h"
#include "pipeline/stored_size.h"
#include "registry/open.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

using registry::Location;

/// The repositories that `--cache-from` may take layers from. The target is first: a layer there need not be sent at
/// all.
std::vector<imagebuild::Donor> donors_of(const BuildRequest& request, const imagebuild::Destination& first_target) {
  std::vector<imagebuild::Donor> donors;
  if (!request.cache_from.empty() && first_target.is_registry) {
    donors.push_back({first_target.store, request.targets.front().location, true});
  }
  for (const Endpoint& source : request.cache_from) {
    const bool is_target = source.location.text() == request.targets.front().location.text();
    donors.push_back({registry::open_store(source.location, source.options), source.location, is_target});
  }
  return donors;
}

std::uint64_t size_of(const imagebuild::Draft& draft) {
  std::uint64_t size = 0;
  std::ranges::for_each(draft.bundles, [&](const contents::Bundle& bundle) { size += total_size(bundle.entries); });
  return size;
}

Outputs export_sif(const fs::path& path, const std::optional<fs::path>& folder, const BuildRequest& request,
                   const Drafted& drafted, Session& session) {
  session.observer.begin("writing the SIF");
  const auto choose_path = [&](const std::string& content_name) {
    fs::path chosen = folder ? *folder / content_name : path;
    session.logbook.hold(Location::of_sif(chosen));
    return chosen;
  };
  const exports::Sif sif =
      exports::write_sif({choose_path, request.sif_base(), request.build.epoch, request.flatten}, drafted.draft,
                         drafted.environment(), drafted.interpreter, session.workspace);
  const history::ImageInfo info{.image = Location::of_sif(sif.written_file()),
                                .place = folder ? std::optional(Location::of_sif(*folder)) : std::nullopt,
                                .venv = drafted.environment().root,
                                .size = sif.size};
  if (info.place && !session.logbook.claim(info.image, *info.place, nullptr, !sif.is_new)) {
    throw pruned_meanwhile(info.image);
  }
  session.logbook.note_build(info, sif.is_new, [&] {
    return imagebuild::take_inventory(drafted.draft, drafted.environment(), drafted.interpreter.target,
                                      session.workspace);
  });
  return {.sif = sif, .known_as = info.image};
}

Outputs export_snapshot(const fs::path& folder, const BuildRequest& request, const Drafted& drafted, Session& session) {
  session.observer.begin("writing the snapshot");
  const scanner::Environment& environment = drafted.environment();
  contents::Bytecode bytecode(environment, drafted.interpreter, request.build.epoch, session.workspace);
  exports::SnapshotSource source{
      drafted.draft,
      contents::PrefixLayout::of(environment),
      imagebuild::take_inventory(drafted.draft, environment, drafted.interpreter.target, session.workspace),
      bytecode,
      &environment,
      damage_check_for(request.venv)};
  if (session.untouched_trees.valid()) {
    source.untouched_trees = session.untouched_trees.get();
  }
  const exports::Snapshot snapshot = publish_snapshot(folder, source, request.tags, session);
  return {.snapshot = snapshot, .known_as = Location::of_snapshot(snapshot.path)};
}

/// Makes each destination record a claim, which keeps other users' prunes off the image, as soon as the image is
/// written there. An archive is never pruned, and needs no claim.
std::vector<imagebuild::Destination> with_claims(std::vector<imagebuild::Destination> destinations,
                                                 const BuildRequest& request, Logbook& logbook) {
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

/// Says how much disk space the output may need. Bytecode makes the files up to 50% larger, and an image's
/// compression makes up for that.
std::string describe_room(std::uint64_t size, const BuildRequest& request) {
  return request.exports_snapshot()
             ? fmt::format("a whole snapshot needs up to {}", human_size(size + (size / 2)))
             : fmt::format("the image needs up to {}, besides a base that it copies", human_size(size));
}

Outputs publish_image(Outputs outputs, Decision decision, const BuildRequest& request, Session& session) {
  session.observer.begin("publishing");
  Drafted& drafted = decision.drafted;
  const auto hold = [&](const registry::Digest& digest) {
    for (const Endpoint& target : request.targets) {
      session.logbook.hold(history::image_in(target.location, digest));
    }
  };
  const imagebuild::Route route{with_claims(decision.destinations, request, session.logbook),
                                donors_of(request, decision.destinations.front()), hold};
  const imagebuild::PublishedImage& image = outputs.published.emplace(
      imagebuild::publish(std::move(drafted.draft), drafted.environment(), drafted.interpreter, route, request.build,
                          session.workspace, request.sbom ? explain::sbom_attachment : imagebuild::Describe()));
  const registry::Store& store = *route.destinations.front().store;
  const std::string& named_tag = request.targets.front().location.tag;
  outputs.image_name = store.image_name(image.digest, named_tag.empty() ? image.tag : named_tag);
  outputs.known_as = history::image_in(request.targets.front().location, image.digest);
  for (std::size_t i = 0; i < request.targets.size(); ++i) {
    note_published(image, request.targets[i].location, !image.new_in.contains(route.destinations[i].store.get()),
                   drafted.environment().root, session.logbook);
  }
  session.observer.wrote(outputs);
  session.report_edits(image.edits);
  session.report(image.findings);
  session.report(store.findings());
  return outputs;
}

Outputs write_all(const BuildRequest& request, Decision decision, Session& session,
                  const std::optional<fs::path>& sif_folder) {
  Outputs outputs;
  if (const auto& exported = request.exported) {
    outputs = registry::again_if_blob_missing([&] {
      return request.exports_snapshot()
                 ? export_snapshot(exported->location.path, request, decision.drafted, session)
                 : export_sif(exported->location.path, sif_folder, request, decision.drafted, session);
    });
    session.observer.wrote(outputs);
    if ((outputs.snapshot && outputs.snapshot->is_new) || (outputs.sif && outputs.sif->is_new)) {
      session.report(check_stored_size(request.venv.history_folder));
    }
  }
  if (!request.targets.empty()) {
    return publish_image(std::move(outputs), std::move(decision), request, session);
  }
  report_shipped_edits(decision.drafted.draft, decision.drafted.environment(), session);
  if (request.sbom) {
    session.findings.push_back({.code = Code::sbom_not_attached,
                                .message = "`--sbom` has no effect: a SIF or a folder cannot carry an SBOM",
                                .hint = "add `--registry`, or write an `oci:` output"});
  }
  return outputs;
}

}  // namespace

void check_output_early(const BuildRequest& request, Session& session) {
  if (request.exports_snapshot() && request.venv.jobs > 1 && is_folder(held(request.exported).location.path) &&
      damage_check_for(request.venv) == exports::DamageCheck::touched_folders) {
    session.untouched_trees = std::async(std::launch::async | std::launch::deferred, exports::find_untouched_trees,
                                         held(request.exported).location.path, request.venv.jobs);
  }
}

exports::Snapshot publish_snapshot(const fs::path& folder, const exports::SnapshotSource& source,
                                   const std::vector<std::string>& tags, Session& session) {
  exports::Snapshot snapshot = exports::write_directory(folder, source, session.workspace, [&](const fs::path& path) {
    session.logbook.hold(Location::of_snapshot(path));
  });
  const history::ImageInfo info{.image = Location::of_snapshot(snapshot.path),
                                .place = Location::of_snapshot(folder),
                                .venv = source.environment != nullptr ? source.environment->root : fs::path(),
                                .size = size_of(source.draft)};
  if (!session.logbook.claim(info.image, Location::of_snapshot(folder), nullptr, !snapshot.is_new)) {
    throw pruned_meanwhile(info.image);
  }
  for (const std::string& tag : tags) {
    exports::tag_snapshot(snapshot.path, tag);
  }
  exports::note_read_ahead(folder, session.read_ahead_rows);
  session.report(snapshot.findings);
  session.logbook.note_build(info, snapshot.is_new, [&] { return source.inventory; });
  return snapshot;
}

void report_shipped_edits(const imagebuild::Draft& draft, const scanner::Environment& environment, Session& session) {
  session.observer.begin("looking for edits");
  session.report_edits(imagebuild::find_shipped_edits(draft, environment, session.workspace));
}

Outputs write_outputs(const BuildRequest& request, Decision decision, Session& session,
                      const std::optional<fs::path>& sif_folder) {
  const Drafted& drafted = decision.drafted;
  if (const auto& base = drafted.draft.base.image; request.base && base && imagebuild::has_inventory(base->config)) {
    keep_from_prunes(*request.base, *base->store, base->raw_manifest.digest(), session.logbook);
  }
  std::uint64_t size = size_of(drafted.draft);
  std::ranges::for_each(drafted.draft.host_layers,
                        [&](const base::HostLayer& layer) { size += total_size(layer.entries); });
  try {
    return write_all(request, std::move(decision), session, sif_folder);
  } catch (const Error& error) {
    if (!error.is_out_of_room()) {
      throw;
    }
    throw Error(error.failure(), fmt::format("{}; {}", error.what(), describe_room(size, request)), error.hint());
  }
}

}  // namespace cswbuild::pipeline
