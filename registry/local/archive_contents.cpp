#include "registry/local/archive_contents.h"

#include <fmt/core.h>

#include "support/sha256.h"
#include "support/text/json.h"

namespace cswbuild::registry {
namespace {

Error not_that_archive(const TarFile& tar, bool wants_docker) {
  const bool is_the_other = tar.size_of(wants_docker ? "index.json" : "manifest.json").has_value();
  return {Failure::usage,
          wants_docker ? "it is not a Docker archive, as it has no `manifest.json`"
                       : "it is not an OCI archive, as it has no `index.json`",
          is_the_other ? fmt::format("write `{}-archive:` in front of it", wants_docker ? "oci" : "docker")
                       : "name a whole file that `cswbuild copy`, `skopeo copy`, `podman save` or `docker save` wrote",
          Code::malformed};
}

}  // namespace

/// An entry of Docker's `manifest.json`.
struct ArchiveContents::SavedImage {
  std::string config;
  std::vector<std::string> layers;
  std::vector<std::string> names;
};

std::string blob_member(const Digest& digest) { return "blobs/sha256/" + digest.hex(); }

ArchiveContents::ArchiveContents(const fs::path& path, Location::Kind kind) : path_(path), tar_(path) {
  const bool is_docker = kind == Location::Kind::docker_archive;
  if (!tar_.size_of(is_docker ? "manifest.json" : "index.json")) {
    throw not_that_archive(tar_, is_docker);
  }
  const std::string index =
      tar_.size_of("index.json") ? tar_.read("index.json", max_catalogue_size) : std::string(empty_index);
  artifacts_ = parse_artifacts(index);
  if (is_docker) {
    list_saved_images(parse_catalogue(index));
  } else {
    catalogue_ = parse_catalogue(index);
  }
}

bool ArchiveContents::has_blob(const Descriptor& descriptor) const {
  return tar_.size_of(member_of(descriptor.digest)) == descriptor.size;
}

std::unique_ptr<Reader> ArchiveContents::open_blob(const Descriptor& descriptor) const {
  return verified(tar_.open(member_of(descriptor.digest)), descriptor, path_.native());
}

std::optional<RawManifest> ArchiveContents::find_manifest(const Digest& digest) const {
  if (const auto found = reconstructed_.find(digest); found != reconstructed_.end()) {
    return found->second;
  }
  const auto size = tar_.size_of(blob_member(digest));
  if (!size) {
    return std::nullopt;
  }
  return RawManifest::of(
      read_all(*open_blob({.digest = digest, .size = *size}), RawManifest::max_size, "the manifest"));
}

void ArchiveContents::list_saved_images(const Catalogue& layout) {
  const auto images =
      read_json(tar_.read("manifest.json", max_catalogue_size), "`manifest.json`", [](const Json& json) {
        using Texts = std::vector<std::string>;
        const auto texts = [](const Json& list) { return list.is_null() ? Texts() : list.get<Texts>(); };
        std::vector<SavedImage> saved;
        for (const Json& entry : json.get<Json::array_t>()) {
          saved.push_back({entry.at("Config").get<std::string>(), texts(entry.at("Layers")),
                           texts(entry.value("RepoTags", Json()))});
        }
        return saved;
      });
  const auto stored = whole_images_by_config(layout);
  for (const SavedImage& image : images) {
    const std::string config = tar_.read(image.config, ImageConfig::max_size);
    const Digest id = Digest::of(config);
    const Digest digest = stored.contains(id) ? stored.at(id) : reconstruct(image, config);
    for (const std::string& name : image.names.empty() ? std::vector<std::string>{""} : image.names) {
      catalogue_.push_back({name, digest});
    }
  }
}

ImageTree ArchiveContents::tree_of(RawManifest root) const {
  return ImageTree::walk(std::move(root), [this](const Digest& digest) { return find_manifest(digest); });
}

bool ArchiveContents::is_whole(const ImageTree& tree) const {
  return tree.missing.empty() && std::ranges::all_of(tree.blobs(), [&](const auto& blob) { return has_blob(blob); });
}

/// Docker 25 adds an OCI layout. With containerd's store it saves a whole index, but only the platforms that it pulled.
std::map<Digest, Digest> ArchiveContents::whole_images_by_config(const Catalogue& layout) const {
  std::map<Digest, Digest> images;
  const auto add_if_whole = [&](const ImageTree& tree) {
    const bool whole = is_whole(tree);
    for (const Descriptor& config : whole ? tree.configs : std::vector<Descriptor>()) {
      images.emplace(config.digest, tree.root.digest());
    }
    return whole;
  };
  for (const Listing& listing : layout) {
    if (auto root = find_manifest(listing.digest)) {
      if (const ImageTree tree = tree_of(std::move(*root)); !add_if_whole(tree)) {
        std::ranges::for_each(tree.children, [&](const RawManifest& child) { add_if_whole(tree_of(child)); });
      }
    }
  }
  return images;
}

Digest ArchiveContents::reconstruct(const SavedImage& image, const std::string& config) {
  const auto diff_ids = ImageConfig::parse(config).diff_ids;
  if (diff_ids.size() != image.layers.size()) {
    throw Error::malformed(fmt::format("`manifest.json` and the config disagree on the number of layers: {} and {}",
                                       image.layers.size(), diff_ids.size()));
  }
  Manifest manifest{.config = {std::string(media_type::config), Digest::of(config), config.size()}};
  legacy_members_[manifest.config.digest] = image.config;
  for (std::size_t i = 0; i < diff_ids.size(); ++i) {
    manifest.layers.push_back(describe_layer(image.layers[i], diff_ids[i]));
    legacy_members_[manifest.layers.back().digest] = image.layers[i];
  }
  const RawManifest raw = manifest.serialise();
  return reconstructed_.emplace(raw.digest(), raw).first->first;
}

/// A plain tar's digest is its `diff_id`, so only a compressed layer has to be read.
Descriptor ArchiveContents::describe_layer(const std::string& member, const Digest& diff_id) const {
  const std::string_view compression = compression_of(read_some(*tar_.open(member), 6));
  const std::uint64_t size = tar_.size_of(member).value_or(0);
  if (compression.empty()) {
    return {std::string(media_type::tar_layer), diff_id, size};
  }
  if (compression != "gzip" && compression != "zstd") {
    throw Error::malformed(fmt::format("the layer `{}` is compressed with {}, which OCI lacks", member, compression));
  }
  return {fmt::format("{}+{}", media_type::tar_layer, compression), Digest::from_sha256(sha256(*tar_.open(member))),
          size};
}

std::string ArchiveContents::member_of(const Digest& digest) const {
  const auto found = legacy_members_.find(digest);
  return found != legacy_members_.end() ? found->second : blob_member(digest);
}

}  // namespace cswbuild::registry
