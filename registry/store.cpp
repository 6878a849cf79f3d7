#include "registry/store.h"

#include <fmt/core.h>

#include <algorithm>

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

}  // namespace

Blob Blob::of(std::string_view media_type, std::string bytes) {
  Descriptor descriptor{std::string(media_type), Digest::of(bytes), bytes.size()};
  return {.descriptor = std::move(descriptor), .open = bytes_opener(std::move(bytes)), .is_lasting = true};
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

bool is_derived_tag(std::string_view tag) {
  return tag.starts_with("csw-") && tag.size() == 20 && tag.find_first_not_of("0123456789abcdef", 4) == tag.npos;
}

bool is_bookkeeping_tag(std::string_view tag) {
  return tag.starts_with("csw-pruning-") || (is_derived_tag(tag.substr(0, 20)) && tag.substr(20).starts_with("-by-"));
}

Blob Image::blob(const Descriptor& descriptor) const {
  return {descriptor, [source = store, descriptor] { return source->open_blob(descriptor); }, location};
}

}  // namespace cswbuild::registry
