#include "pipeline/conversion.h"

#include <fmt/core.h>

#include "base/image/inspect.h"
#include "check/base_python.h"
#include "export/dir/conversion.h"
#include "history/names.h"
#include "pipeline/existing_image.h"
#include "pipeline/image_summary.h"
#include "pipeline/outputs.h"
#include "registry/open.h"
#include "support/fs/temporary.h"

namespace cswbuild::pipeline {
namespace {

constexpr std::string_view from_the_venv = "build the other form from the venv";

base::Base read_base_of_copy(const CopyRequest& request, const imagebuild::Inventory& inventory, Session& session) {
  if (!request.base || !request.base->location.is_store()) {
    throw Error(Failure::usage, "a snapshot has no base, and an image needs one",
                fmt::format("give `--base` an OCI image that has Python {}", python_of(inventory).text()),
                Code::no_base);
  }
  const Endpoint& named = *request.base;
  return attributed_to(named.source, [&] {
    return base::inspect_base(
        registry::read_image(named.location, named.options, registry::Platform::of_this_machine()),
        python_of(inventory), session.workspace.cache);
  });
}

/// A snapshot that is copied to its own folder is there already, and only gets the tags.
CopiedImage tag_in_place(const CopyRequest& request, Session& session) {
  const registry::Location& named = request.source.location;
  if (named.path.parent_path().parent_path() != request.destination.location.path) {
    throw Error(Failure::usage, "a snapshot is not copied to another folder of snapshots",
                "copy it to an image such as `oci:DIR`, and that to the folder");
  }
  if (request.tags.empty()) {
    throw Error(Failure::usage, "the snapshot is in that folder already", "to tag it there, give `--tag`");
  }
  exports::Snapshot snapshot = take_existing_snapshot(named, session.logbook, request.work.jobs);
  for (const std::string& tag : request.tags) {
    exports::tag_snapshot(snapshot.path, tag);
  }
  return {.name = named.text(), .snapshot = std::move(snapshot)};
}

}  // namespace

CopiedImage copy_into_snapshot(const CopyRequest& request, Observer& observer) {
  const fs::path& folder = request.destination.location.path;
  exports::check_directory(folder);
  Session session(request.work, observer);
  observer.begin("reading the source");
  const ImageSummary summary = read_summary(request.source);
  if (!summary.image) {
    return tag_in_place(request, session);
  }
  const imagebuild::Inventory inventory = require_inventory(summary, request.source, from_the_venv);
  if (std::ranges::any_of(inventory.packages, [](const auto& named) { return !named.second.purl.empty(); })) {
    throw Error(Failure::usage, "the image holds conda's packages, whose programs have no room for a snapshot's path",
                "build the snapshot from the environment, with `--output dir:DIR`", Code::unrelocatable);
  }
  observer.begin("unpacking");
  make_directories(folder);
  const TemporaryDirectory scratch(folder);
  const exports::FinishedDraft finished =
      exports::draft_of_image(*summary.image, inventory, scratch.path(), session.workspace);
  observer.begin("writing the snapshot");
  contents::BytecodeSupply no_more;
  exports::Snapshot snapshot = registry::again_if_blob_missing([&] {
    return publish_snapshot(folder, {finished.draft, finished.layout, finished.inventory, no_more}, request.tags,
                            session);
  });
  return {.name = registry::Location::of_snapshot(snapshot.path).text(), .snapshot = std::move(snapshot)};
}

CopiedImage copy_out_of_snapshot(const CopyRequest& request, Observer& observer) {
  Session session(request.work, observer);
  observer.begin("reading the source");
  const imagebuild::Inventory inventory =
      require_inventory(read_summary(request.source), request.source, from_the_venv);
  base::Base base = read_base_of_copy(request, inventory, session);
  take_existing_snapshot(request.source.location, session.logbook, request.work.jobs, exports::DamageCheck::every_file);
  const imagebuild::BuildOptions options;
  exports::FinishedDraft finished =
      exports::draft_of_snapshot(request.source.location.path, std::move(base), options.epoch, request.work.jobs);
  pyspec::Target wanted = finished.draft.base.facts.target;
  wanted.python = finished.layout.python;
  if (const Findings faults = check::check_base_python(finished.draft.base, wanted); !faults.empty()) {
    throw Error(Failure::checks, faults.front().message,
                fmt::format("choose a base that has Python {}", wanted.python.text()), faults.front().code);
  }

  observer.begin("publishing");
  const registry::Location& to = request.destination.location;
  const std::shared_ptr store = registry::open_store(to, request.destination.options);
  store->connect();
  imagebuild::Destination destination{.store = store, .tags = request.tags, .is_registry = to.is_registry()};
  if (!to.tag.empty()) {
    destination.tags.push_back(to.tag);
  }
  if (!to.is_archive()) {
    destination.claim = [&](const registry::Digest& digest, bool was_there) {
      return session.logbook.claim_unbuilt(history::image_in(to, digest), history::place_of(to), store, was_there);
    };
  }
  const auto hold = [&](const registry::Digest& digest) { session.logbook.hold(history::image_in(to, digest)); };
  imagebuild::PublishedImage image = imagebuild::publish_finished(
      std::move(finished.draft), inventory, {{destination}, {}, hold}, options, session.workspace);
  session.report(store->findings());
  return {store->image_name(image.digest, to.tag.empty() ? image.tag : to.tag), std::move(image)};
}

}  // namespace cswbuild::pipeline
