#include "registry/copy.h"

#include <fmt/core.h>

#include <utility>

#include "registry/referrers.h"
#include "support/threads/parallel.h"

namespace cswbuild::registry {
namespace {

/// A blob that is opened again is counted again from its start.
Blob counted_blob(const CopySource& source, const Descriptor& descriptor, CopyProgress progress) {
  const auto counted = std::make_shared<std::uint64_t>(0);
  const auto open = [store = source.store, descriptor, progress, counted] {
    progress.bytes_sent -= std::exchange(*counted, 0);
    return observed(store->open_blob(descriptor), [progress, counted](std::string_view piece) {
      *counted += piece.size();
      progress.bytes_sent += piece.size();
    });
  };
  return {.descriptor = descriptor, .open = open, .home = source.location, .is_lasting = true};
}

std::vector<CopiedLayer> copy_blobs(const CopySource& source, Store& destination, CopyProgress progress) {
  std::vector<CopiedLayer> blobs;
  for (Descriptor& descriptor : source.tree.blobs()) {
    blobs.push_back({std::move(descriptor)});
  }
  parallel_for(blobs.size(), concurrent_requests, [&](std::size_t i) {
    blobs[i].transfer = destination.has_blob(blobs[i].descriptor) ? Transfer::present : Transfer::uploaded;
  });

  std::vector<CopiedLayer*> due;
  for (CopiedLayer& blob : blobs) {
    if (blob.transfer != Transfer::present) {
      due.push_back(&blob);
      progress.bytes_to_send += blob.descriptor.size;
    }
  }
  std::ranges::stable_sort(due, std::greater(), [](const CopiedLayer* blob) { return blob->descriptor.size; });
  parallel_for(due.size(), concurrent_transfers, [&](std::size_t i) {
    CopiedLayer& blob = *due[i];
    blob.transfer = destination.put_blob(counted_blob(source, blob.descriptor, progress));
    progress.bytes_to_send -= blob.transfer == Transfer::mounted ? blob.descriptor.size : 0;
  });
  return blobs;
}

Copy copy_tree_once(const CopySource& source, Store& destination, const std::vector<std::string>& tags,
                    CopyProgress progress) {
  const ImageTree& tree = source.tree;
  Copy copy{.layers = copy_blobs(source, destination, progress)};
  copy.layers.resize(tree.layers.size());
  for (const RawManifest& child : tree.children) {
    destination.put_child_manifest(child);
  }
  try {
    destination.put_manifest(tree.root, tags, tree.referrers);
    std::ranges::transform(tree.referrers, std::back_inserter(copy.referrers), &Referrer::listing);
  } catch (const Error& error) {
    if (error.code() != Code::referrer_refused) {
      throw;
    }
    destination.put_manifest(tree.root, tags, {});
    copy.findings.push_back({.code = error.code(),
                             .level = Level::warning,
                             .message = fmt::format("{}; the image itself is copied", error.what()),
                             .hint = "ask the registry's administrator to allow OCI artifacts, and copy again"});
  }
  return copy;
}

ImageTree read_tree(Store& store, const Location& location, Findings& findings) {
  ImageTree tree = ImageTree::walk(require_manifest(store, location), manifests_of(store));
  std::vector<Digest> subjects{tree.root.digest()};
  std::ranges::transform(tree.children, std::back_inserter(subjects), &RawManifest::digest);
  tree.attach(find_referrers_or_warn(store, std::move(subjects), findings), manifests_of(store));
  return tree;
}

}  // namespace

CopySource CopySource::read(std::shared_ptr<Store> store, const Location& location) {
  CopySource source{std::move(store), location};
  source.store->connect();
  try {
    source.tree = read_tree(*source.store, location, source.findings);
  } catch (const Error& error) {
    throw error.code() == Code::malformed ? error.within(fmt::format("`{}`", location.text())) : error;
  }
  if (!source.tree.missing.empty()) {
    throw Error(Failure::usage,
                fmt::format("`{}` lists the image `{}`, but does not hold it", location.text(),
                            source.tree.missing.front().text()),
                "copy the index from a place that has all its platforms, or name one image with `@sha256:...`");
  }
  append(source.findings, source.store->findings());
  return source;
}

std::vector<std::string> CopySource::tags() const {
  if (!location.tag.empty()) {
    return {location.tag};
  }
  if (location.kind == Location::Kind::registry && !location.digest) {
    return {"latest"};
  }
  return store->tags_of(tree.root.digest());
}

Copy copy_image(const CopySource& source, Store& destination, const std::vector<std::string>& tags,
                CopyProgress progress) {
  return again_if_blob_missing([&] { return copy_tree_once(source, destination, tags, progress); });
}

}  // namespace cswbuild::registry
