#include "pipeline/existing_image.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "export/sif/output.h"
#include "registry/open.h"
#include "support/fs/folder.h"
#include "support/fs/temporary.h"
#include "support/threads/parallel.h"

namespace cswbuild::pipeline {
namespace {

Error image_was_pruned(const registry::Location& image) {
  return {Failure::usage, fmt::format("there is no image `{}`: a prune has just removed it", image.text()),
          "`cswbuild images` lists the ones that you have"};
}

void require_all_blobs(registry::Store& store, const registry::RawManifest& manifest, const registry::Location& name) {
  const auto blobs = registry::ImageTree::walk(manifest, registry::manifests_of(store)).blobs();
  parallel_for(blobs.size(), concurrent_requests, [&](std::size_t i) {
    if (!store.has_blob(blobs[i])) {
      throw Error(Failure::unfinished,
                  fmt::format("`{}` cannot be pulled: its blob `{}` is lost", name.text(), blobs[i].digest.text()),
                  "build or copy the image there again, which sends what is missing", Code::blob_missing);
    }
  });
}

}  // namespace

std::optional<registry::Location> keep_from_prunes(const Endpoint& image, registry::Store& store,
                                                   const registry::Digest& digest, Logbook& logbook) {
  registry::Location name = history::image_in(image.location, digest);
  logbook.hold(name);
  if (name.is_archive() || store.find_digest(registry::derived_tag(digest)) != digest) {
    return std::nullopt;
  }
  registry::StoreOptions to_write = image.options;
  to_write.access = registry::Access::push;
  if (!logbook.claim_unbuilt(name, history::place_of(name), registry::open_store(image.location, to_write))) {
    throw image_was_pruned(image.location);
  }
  return name;
}

registry::Location take_existing_image(const Endpoint& image, Logbook& logbook) {
  const auto store = registry::open_store(image.location, image.options);
  const registry::RawManifest manifest = registry::require_manifest(*store, image.location);
  const auto by_own_tag = keep_from_prunes(image, *store, manifest.digest(), logbook);
  require_all_blobs(*store, manifest, image.location);
  return by_own_tag.value_or(image.location.is_registry() ? history::image_in(image.location, manifest.digest())
                                                          : image.location);
}

exports::DamageCheck damage_check_for(const VenvRequest& request) {
  return request.cache_folder ? exports::DamageCheck::touched_folders : exports::DamageCheck::every_file;
}

void require_whole_snapshot(const registry::Location& snapshot, exports::DamageCheck check, unsigned jobs) {
  if (const auto damage = exports::find_snapshot_damage(snapshot.path, check, jobs)) {
    throw Error(Failure::unfinished,
                fmt::format("`{}` is damaged: `{}` is missing or was changed", snapshot.text(), *damage),
                "build a new snapshot; scratch storage removes files that it finds too old", Code::snapshot_damaged);
  }
}

exports::Snapshot take_existing_snapshot(const registry::Location& snapshot, Logbook& logbook, unsigned jobs,
                                         exports::DamageCheck check) {
  logbook.hold(snapshot);
  const auto output = registry::Location::of_snapshot(snapshot.path.parent_path().parent_path());
  if (!logbook.claim_unbuilt(snapshot, output, nullptr)) {
    throw image_was_pruned(snapshot);
  }
  require_whole_snapshot(snapshot, check, jobs);
  return exports::Snapshot::at(snapshot.path, exports::read_record(snapshot.path));
}

registry::Location take_existing_sif(const fs::path& file, Logbook& logbook) {
  registry::Location name = registry::Location::of_sif(real_location(file));
  logbook.hold(name);
  if (exports::content_name_of(name.path) == name.path.filename() &&
      !logbook.claim_unbuilt(name, registry::Location::of_sif(name.path.parent_path()), nullptr)) {
    throw image_was_pruned(name);
  }
  return name;
}

std::optional<fs::path> pin_sif(const fs::path& file) {
  const auto name = exports::content_name_of(file);
  if (!name || *name == file.filename()) {
    return std::nullopt;
  }
  const fs::path folder = file.parent_path() / "cswbuild-sifs";
  make_shared_folder(folder);
  // The name is read from the link, since another build may replace `file` at any moment.
  const TemporaryDirectory staging(folder);
  const fs::path link = staging.path() / "sif";
  if (::link(file.c_str(), link.c_str()) != 0) {
    fs::copy_file(file, link);  // Linux lets nobody link to a file of a colleague's.
  }
  fs::path pinned = folder / exports::content_name_of(link).value_or(*name);
  if (!stat_path(pinned) && ::rename(link.c_str(), pinned.c_str()) != 0) {
    throw Error::system("write", pinned, errno);
  }
  return pinned;
}

}  // namespace cswbuild::pipeline
