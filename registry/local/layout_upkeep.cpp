#include "registry/local/layout_upkeep.h"

#include <unistd.h>

#include <chrono>
#include <set>

#include "registry/image_tree.h"
#include "registry/local/layout_store.h"
#include "registry/referrers.h"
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

void unlist(const fs::path& index_file, const std::set<Digest>& unwanted) {
  write_file(index_file, read_json(read_file(index_file, max_catalogue_size), index_file.native(), [&](Json index) {
               std::erase_if(index.at("manifests").get_ref<Json::array_t&>(), [&](const Json& entry) {
                 return unwanted.contains(Digest::parse(entry.at("digest").get<std::string>()));
               });
               return to_text(index);
             }));
}

}  // namespace

LayoutContents measure_layout(const fs::path& folder) {
  LayoutContents contents{.images = parse_catalogue(index_of(folder))};
  for (const TreeFile& blob : stored_blobs(folder)) {
    contents.blobs.add(blob.stat.size);
  }
  return contents;
}

DiskUse prune_layout(const fs::path& folder, const std::function<bool(const Digest&)>& unwanted) {
  if (!stat_path(folder / "oci-layout")) {
    return {};
  }
  const FileLock lock(folder / layout_lock_name);
  const auto store = open_layout(folder, Access::pull);
  const std::string index = index_of(folder);
  std::vector<Digest> listed = parse_artifacts(index);
  std::set<Digest> going;
  for (const Listing& image : parse_catalogue(index)) {
    listed.push_back(image.digest);
    if (unwanted(image.digest)) {
      going.insert(image.digest);
    }
  }
  for (const Referrer& referrer : find_referrers(*store, {going.begin(), going.end()})) {
    going.insert(referrer.listing.digest);
  }
  std::set<std::string> needed;
  std::set<std::string> released;
  for (const Digest& digest : listed) {
    (going.contains(digest) ? released : needed).merge(blobs_of(*store, digest));
  }
  if (!going.empty()) {
    unlist(folder / "index.json", going);
  }

  const std::chrono::nanoseconds settled =
      (std::chrono::system_clock::now() - std::chrono::hours(1)).time_since_epoch();
  DiskUse freed;
  for (const TreeFile& blob : stored_blobs(folder)) {
    const bool is_spare = released.contains(blob.path) || blob.stat.mtime_ns < settled.count();
    if (is_spare && !needed.contains(blob.path) && ::unlink((folder / "blobs/sha256" / blob.path).c_str()) == 0) {
      freed.add(blob.stat.size);
    }
  }
  return freed;
}

}  // namespace cswbuild::registry
