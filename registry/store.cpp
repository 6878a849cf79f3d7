#include "registry/store.h"

#include <fmt/core.h>

#include <algorithm>

#include "registry/layout.h"
#include "registry/remote.h"
#include "support/http_roots.h"

namespace cswbuild::registry {
namespace {

constexpr int max_index_depth = 4;
constexpr std::uint64_t max_config_size = 16 * MiB;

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

RawManifest require_manifest(Store& store, const Location& location, const std::string& reference) {
  if (auto raw = store.get_manifest(reference)) {
    return std::move(*raw);
  }
  throw Error(Failure::usage, fmt::format("there is no image `{}`", location.text()), "check its name and its tag");
}

RawManifest manifest_for(Store& store, Location location, const Platform& platform) {
  auto raw = require_manifest(store, location, location.digest ? location.digest->text() : location.tag);
  for (int depth = 0; raw.is_index(); ++depth) {
    if (depth == max_index_depth) {
      throw Error::malformed(fmt::format("indexes nest deeper than {}", max_index_depth));
    }
    const auto entries = parse_index(raw);
    const auto fit = [&](const Descriptor& entry) { return platform_fit(entry, platform); };
    const auto best = std::ranges::max_element(entries, {}, fit);
    if (best == entries.end() || fit(*best) == 0) {
      throw Error::malformed("the index lists no image");
    }
    location.digest = best->digest;
    raw = require_manifest(store, location, best->digest.text());
  }
  return raw;
}

ImageConfig read_config(Store& store, const Manifest& manifest) {
  if (as_oci_media_type(manifest.config.media_type) != media_type::config) {
    throw Error::malformed(fmt::format("it is an artifact of type `{}`, not an image", manifest.config.media_type));
  }
  auto config = ImageConfig::parse(read_all(*store.open_blob(manifest.config), max_config_size, "the image's config"));
  if (config.diff_ids.size() != manifest.layers.size()) {
    throw Error::malformed(fmt::format("the manifest and the config disagree on the number of layers: {} and {}",
                                       manifest.layers.size(), config.diff_ids.size()));
  }
  return config;
}

}  // namespace

std::unique_ptr<Store> open_store(const Location& location, const StoreOptions& options) {
  if (location.kind == Location::Kind::layout) {
    return open_layout(location.path, options.access);
  }
  for (const auto& file : options.ca_certs) {
    read_certificates(file);
  }
  return open_remote(location, [=] { return connect_to_registry(location, options); });
}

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
