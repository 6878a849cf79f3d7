#include "registry/open.h"

#include <fmt/core.h>

#include "registry/local/archive_store.h"
#include "registry/local/layout_store.h"
#include "registry/remote/remote_store.h"
#include "support/http/roots.h"

namespace cswbuild::registry {
namespace {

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

std::unique_ptr<Store> open_store(const Location& location, const StoreOptions& options) {
  if (!location.is_store()) {
    throw Error(Failure::usage,
                fmt::format("`{}` is no OCI image: a SIF or a `dir:` output has no manifest", location.text()),
                "build the venv with `--registry` or `--output oci:DIR`, and name that image", Code::malformed);
  }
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

Image read_image(const Location& location, const StoreOptions& options, const Platform& platform) {
  Image image{.store = open_store(location, options), .location = location};
  try {
    image.raw_manifest = manifest_for(*image.store, location, platform);
    image.manifest = Manifest::parse(image.raw_manifest);
    image.config = read_config(*image.store, image.manifest);
  } catch (const Error& error) {
    if (error.code() == Code::malformed) {
      throw error.within(fmt::format("`{}`", location.text()));
    }
    throw;
  }
  return image;
}

}  // namespace cswbuild::registry
