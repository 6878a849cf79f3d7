#include "registry/store.h"

#include <fmt/core.h>

#include <algorithm>

#include "registry/image_tree.h"
#include "registry/local/archive_store.h"
#include "registry/local/layout_store.h"
#include "registry/remote/remote_store.h"
#include "support/http_roots.h"

namespace cswbuild::registry {
namespace {

/// Higher is better. Build attestations, which call their platform `unknown`, get 0.
int platform_fit(const Descriptor& entry, const Platform& wanted) {
  if (!entry.platform) {
    return 2;
  }
  if (entry.platform->os == "unknown") {
    return 0;
  }
  if (entry.platform->os != wanted.os || entry.platform->architecture != wanted.architecture) {
    return 1;
  }
  return entry.platform->variant == wanted.variant ? 4 : 3;
}

RawManifest manifest_for(Store& store, Location location, const Platform& platform) {
  auto raw = require_manifest(store, location);
  for (int depth = 0; raw.is_index(); ++depth) {
    if (depth == ImageTree::max_depth) {
      throw Error::malformed(fmt::format("indexes nest deeper than {}", ImageTree::max_depth));
    }
    location.digest = choose_platform(parse_index(raw), platform).digest;
    raw = require_manifest(store, location);
  }
  return raw;
}

ImageConfig read_config(Store& store, const Manifest& manifest) {
  if (as_oci_media_type(manifest.config.media_type) != media_type::config) {
    throw Error::malformed(fmt::format("it is an artifact of type `{}`, not an image", manifest.config.media_type));
  }
  auto config =
      ImageConfig::parse(read_all(*store.open_blob(manifest.config), ImageConfig::max_size, "the image's config"));
  if (config.diff_ids.size() != manifest.layers.size()) {
    throw Error::malformed(fmt::format("the manifest and the config disagree on the number of layers: {} and {}",
                                       manifest.layers.size(), config.diff_ids.size()));
  }
  return config;
}

}  // namespace

Blob Blob::of(std::string_view media_type, std::string bytes) {
  Descriptor descriptor{std::string(media_type), Digest::of(bytes), bytes.size()};
  return {.descriptor = std::move(descriptor), .open = bytes_opener(std::move(bytes)), .is_lasting = true};
}

std::unique_ptr<Store> open_store(const Location& location, const StoreOptions& options) {
  if (location.kind == Location::Kind::layout) {
    return open_layout(location.path, options.access);
  }
  if (location.kind != Location::Kind::registry) {
    return open_archive(location, options.access);
  }
  for (const auto& file : options.ca_certs) {
    read_certificates(file);
  }
  return open_remote(location, [=] { return connect_to_registry(location, options); },
                     {.attempts = options.retries + 1});
}

FindManifest manifests_of(Store& store) {
  return [&store](const Digest& digest) { return store.get_manifest(digest.text()); };
}

RawManifest require_manifest(Store& store, const Location& location) {
  if (auto raw = store.get_manifest(location.digest ? location.digest->text() : location.tag)) {
    return std::move(*raw);
  }
  throw Error(Failure::usage, fmt::format("there is no image `{}`", location.text()),
              location.tag.empty() && !location.digest ? "check its name, and add its tag: no tag means `latest`"
                                                       : "check its name and its tag");
}

Descriptor choose_platform(const std::vector<Descriptor>& entries, const Platform& platform) {
  const auto fit = [&](const Descriptor& entry) { return platform_fit(entry, platform); };
  const auto best = std::ranges::max_element(entries, {}, fit);
  if (best == entries.end() || fit(*best) == 0) {
    throw Error::malformed("the index lists no image");
  }
  return *best;
}

// Not `sha256-<hex>`: registries without a referrers API keep an image's attachments under that tag.
std::string derived_tag(const Digest& digest) { return "csw-" + digest.hex().substr(0, 16); }

Blob Image::blob(const Descriptor& descriptor) const {
  return {descriptor, [source = store, descriptor] { return source->open_blob(descriptor); }, location};
}

Image read_image(const Location& location, const StoreOptions& options, const Platform& platform) {
  Image image{.store = open_store(location, options), .location = location};
  try {
    image.raw_manifest = manifest_for(*image.store, location, platform);
    image.manifest = Manifest::parse(image.raw_manifest);
    image.config = read_config(*image.store, image.manifest);
  } catch (const Error& error) {
    if (error.code() == "malformed") {
      throw error.within(fmt::format("`{}`", location.text()));
    }
    throw;
  }
  return image;
}

}  // namespace cswbuild::registry
