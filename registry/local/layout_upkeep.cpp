#include "registry/local/layout_upkeep.h"

#include <unistd.h>

#include <chrono>
#include <map>
#include <set>

#include "registry/image_tree.h"
#include "registry/local/layout_store.h"
#include "support/fs/leftovers.h"
#include "support/fs/lock.h"
#include "support/fs/temporary.h"
#include "support/text/json.h"
#include "support/walk.h"

namespace cswbuild::registry {
namespace {

std::vector<TreeFile> stored_blobs(const fs::path& folder) {
  return stat_path(folder / "blobs/sha256") ? walk(folder / "blobs/sha256", 1).files : std::vector<TreeFile>();
}

std::string index_of(const fs::path& folder) {
  return read_file_if_present(folder / "index.json", max_catalogue_size).value_or(std::string(empty_index));
}

/// The file names of all that an image is made of.
std::set<std::string> blobs_of(Store& store, const Digest& image) {
  const FindManifest find = manifests_of(store);
  std::set<std::string> names{image.hex()};
  if (auto root = find(image)) {
    const ImageTree tree = ImageTree::walk(std::move(*root), find);
    for (const RawManifest& child : tree.children) {
      names.insert(child.digest().hex());
    }
    for (const Descriptor& blob : tree.blobs()) {
      names.insert(blob.digest.hex());
    }
  }
  return names;
}

/// Adds to `going` all that refers to it, directly or not. Each of `artifacts` is read once.
void add_referrers(Store& store, const std::vector<Digest>& artifacts, std::set<Digest>& going) {
  std::multimap<Digest, Digest> by_subject;
  for (const Digest& artifact : artifacts) {
    auto manifest = store.get_manifest(artifact.text());
    if (const auto referrer = manifest ? Referrer::parse(*std::move(manifest)) : std::nullopt) {
      by_subject.emplace(referrer->subject, artifact);
    }
  }
  std::vector<Digest> subjects(going.begin(), going.end());
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    for (auto [each, end] = by_subject.equal_range(subjects[i]); each != end; ++each) {
      if (going.insert(each->second).second) {
        subjects.push_back(each->second);
      }
    }
  }
}

std::string index_without(const std::string& index, const std::set<Digest>& digests,
                          const std::set<std::string>& names) {
  return read_json(index, "`index.json`", [&](Json json) {
    std::erase_if(json.at("manifests").get_ref<Json::array_t&>(), [&](const Json& entry) {
      const Json annotations = entry.value("annotations", Json());
      return digests.contains(Digest::parse(entry.at("digest").get<std::string>())) ||
             (annotations.is_object() && names.contains(annotations.value(name_annotation, "")));
    });
    return to_text(json);
  });
}

/// Every writer keeps a partial file in the layout's folder, until its image is listed.
bool is_being_written(const fs::path& folder) {
  return std::ranges::any_of(names_in_if_readable(folder),
                             [](const std::string& name) { return is_partial_name(name) && !owner_has_ended(name); });
}

DiskUse remove_blobs(const fs::path& folder, bool is_dry_run, const std::function<bool(const std::string&)>& goes) {
  DiskUse freed;
  for (const TreeFile& blob : stored_blobs(folder)) {
    if (goes(blob.path) && (is_dry_run || ::unlink((folder / "blobs/sha256" / blob.path).c_str()) == 0)) {
      freed.add(blob.stat.size);
    }
  }
  return freed;
}

}  // namespace

Catalogue list_layout(const fs::path& folder) { return parse_catalogue(index_of(folder)); }

LayoutContents measure_layout(const fs::path& folder) {
  LayoutContents contents{.images = list_layout(folder)};
  for (const TreeFile& blob : stored_blobs(folder)) {
    contents.blobs.add(blob.stat.size);
  }
  return contents;
}

DiskUse prune_layout(const fs::path& folder, const LayoutPruning& pruning) {
  if (!stat_path(folder / "oci-layout")) {
    return {};
  }
  const FileLock lock(folder / layout_lock_name);
  const auto store = open_layout(folder, Access::pull);
  const std::string index = index_of(folder);
  const std::vector<Digest> artifacts = parse_artifacts(index);
  std::set<Digest> going = pruning.images;
  add_referrers(*store, artifacts, going);

  std::set<Digest> listed(artifacts.begin(), artifacts.end());
  std::ranges::transform(parse_catalogue(index), std::inserter(listed, listed.end()), &Listing::digest);
  std::set<std::string> needed;
  std::set<std::string> released;
  for (const Digest& digest : listed) {
    (going.contains(digest) ? released : needed).merge(blobs_of(*store, digest));
  }

  // Strays go first: on a full disk, they make the room that the new list needs.
  DiskUse freed;
  if (pruning.takes_strays && !pruning.is_dry_run) {
    remove_leftovers(folder);
  }
  if (pruning.takes_strays && !is_being_written(folder)) {
    freed = remove_blobs(folder, pruning.is_dry_run,
                         [&](const std::string& blob) { return !needed.contains(blob) && !released.contains(blob); });
  }
  if (!pruning.is_dry_run && (!going.empty() || !pruning.names.empty())) {
    write_file(folder / "index.json", index_without(index, going, pruning.names));
  }
  const DiskUse of_images = remove_blobs(folder, pruning.is_dry_run, [&](const std::string& blob) {
    return released.contains(blob) && !needed.contains(blob);
  });
  return {freed.files + of_images.files, freed.bytes + of_images.bytes};
}

}  // namespace cswbuild::registry
