#include "pipeline/copy.h"

#include "history/tag_survey.h"
#include "pipeline/logbook.h"
#include "registry/copy.h"
#include "registry/open.h"

namespace cswbuild::pipeline {
namespace {

/// Without repeats. The first names the copy in the result.
std::vector<std::string> tags_for_copy(const CopyRequest& request, const registry::CopySource& source) {
  const std::string derived = registry::derived_tag(source.tree.root.digest());
  const std::string& named = request.destination.location.tag;
  std::vector<std::string> wanted = named.empty() ? source.tags() : std::vector{named};
  if (named.empty()) {
    std::erase(wanted, derived);
  }
  wanted.push_back(derived);
  append(wanted, request.tags);

  std::vector<std::string> tags;
  for (std::string& tag : wanted) {
    if (std::ranges::find(tags, tag) == tags.end()) {
      tags.push_back(std::move(tag));
    }
  }
  return tags;
}

imagebuild::PublishedImage as_published(const registry::Digest& digest, const registry::Copy& copy) {
  imagebuild::PublishedImage image{.digest = digest, .tag = registry::derived_tag(digest), .referrers = copy.referrers};
  for (const auto& [descriptor, transfer] : copy.layers) {
    image.layers.push_back({.descriptor = descriptor, .transfer = transfer});
    image.uploaded_bytes += transfer == registry::Transfer::uploaded ? descriptor.size : 0;
  }
  return image;
}

bool names_snapshots(const Endpoint& place) { return place.location.kind == registry::Location::Kind::snapshot; }

}  // namespace

CopiedImage copy(const CopyRequest& request, Observer& observer) {
  if (names_snapshots(request.destination)) {
    return copy_into_snapshot(request, observer);
  }
  if (names_snapshots(request.source)) {
    return copy_out_of_snapshot(request, observer);
  }
  observer.begin("reading the source");
  const Endpoint& from = request.source;
  const auto source = registry::CopySource::read(registry::open_store(from.location, from.options), from.location);
  observer.learn({source.findings});

  observer.begin("connecting");
  const std::shared_ptr destination = registry::open_store(request.destination.location, request.destination.options);
  destination->connect();

  observer.begin("copying");
  const auto tags = tags_for_copy(request, source);
  const registry::Digest digest = source.tree.root.digest();
  const registry::Location& to = request.destination.location;
  const registry::Location name = history::image_in(to, digest);
  const bool may_be_pruned = !to.is_archive() && history::was_made_by_cswbuild(source.tree.root);
  Findings findings;
  Logbook logbook(may_be_pruned ? request.history_folder : std::nullopt, findings);
  logbook.hold(name);
  const bool is_claimed = may_be_pruned && destination->find_digest(registry::derived_tag(digest)) == digest &&
                          logbook.claim_unbuilt(name, history::place_of(to), destination, true);
  const registry::Copy copied = registry::again_if_blob_missing([&] {
    registry::Copy done = registry::copy_image(source, *destination, tags,
                                               {observer.progress.bytes_to_send, observer.progress.bytes_sent});
    if (!is_claimed && !logbook.claim_unbuilt(name, history::place_of(to), destination, false)) {
      throw pruned_meanwhile(name);
    }
    return done;
  });
  append(findings, destination->findings());
  append(findings, copied.findings);
  observer.learn({findings});

  return {destination->image_name(digest, tags.front()), as_published(digest, copied)};
}

}  // namespace cswbuild::pipeline
