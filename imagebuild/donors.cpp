#include "imagebuild/donors.h"

#include <fmt/core.h>

#include "imagebuild/stored_inventory.h"
#include "support/threads/parallel.h"

namespace cswbuild::imagebuild {
namespace {

struct OfferedLayer {
  std::string name;
  std::string media_type;
  std::string digest;
  std::uint64_t size = 0;
  std::string diff_id;
};

/// None of an image that is gone or another tool's.
std::vector<OfferedLayer> layers_of(const Donor& donor, const std::string& tag) {
  const auto raw = donor.store->get_manifest(tag);
  if (!raw || raw->is_index()) {
    return {};
  }
  registry::Image image{donor.store, donor.location, *raw, registry::Manifest::parse(*raw)};
  image.config = registry::ImageConfig::parse(
      read_all(*donor.store->open_blob(image.manifest.config), registry::ImageConfig::max_size, "a config"));
  const Inventory inventory = read_inventory(image).value_or(Inventory());
  const std::size_t count = std::min(image.manifest.layers.size(), image.config.diff_ids.size());
  std::vector<OfferedLayer> layers;
  for (std::size_t i = inventory.base_layers; i < count && i - inventory.base_layers < inventory.layers.size(); ++i) {
    const registry::Descriptor& layer = image.manifest.layers[i];
    layers.push_back({inventory.layers[i - inventory.base_layers].name,
                      std::string(registry::as_oci_media_type(layer.media_type)), layer.digest.text(), layer.size,
                      image.config.diff_ids[i].text()});
  }
  return layers;
}

/// A damaged image offers none, and is read again the next time.
std::vector<OfferedLayer> recall_layers_of(const Donor& donor, const std::string& tag, Memo& memo) {
  const auto read = [&] { return layers_of(donor, tag); };
  const bool never_moves = tag.starts_with("csw-");
  try {
    return never_moves ? memo.get<std::vector<OfferedLayer>>(tag, Fingerprint::of(donor.location.text()), read)
                       : read();
  } catch (const Error& error) {
    if (error.code() == Code::network || error.code() == Code::unauthorized || error.code() == Code::tls) {
      throw;
    }
    return {};
  }
}

void add_offers(const Donor& donor, std::string_view media_type, Memo& memo, Offers& offers) {
  std::vector<std::string> tags = donor.store->list_tags();
  std::erase_if(tags, [](const std::string& tag) { return tag.starts_with("sha256-"); });
  std::vector<std::vector<OfferedLayer>> images(tags.size());
  parallel_for(tags.size(), concurrent_requests,
               [&](std::size_t i) { images[i] = recall_layers_of(donor, tags[i], memo); });
  if (!donor.is_target && std::ranges::all_of(images, &std::vector<OfferedLayer>::empty)) {
    throw Error(Failure::usage, "it has no image that cswbuild made");
  }
  for (const auto& layers : images) {
    for (const OfferedLayer& layer : layers) {
      if (layer.media_type == media_type) {
        const registry::Image holder{donor.store, donor.location};
        offers.by_diff_id.try_emplace(
            registry::Digest::parse(layer.diff_id),
            holder.blob({layer.media_type, registry::Digest::parse(layer.digest), layer.size}));
        offers.names.insert(layer.name);
      }
    }
  }
}

}  // namespace

Offers list_offers(const std::vector<Donor>& donors, std::string_view media_type, Memo& memo) {
  Offers offers;
  for (const Donor& donor : donors) {
    try {
      add_offers(donor, media_type, memo, offers);
    } catch (const Error& error) {
      offers.findings.push_back(
          {.code = Code::cache_from_unusable,
           .message = fmt::format("no layer is taken from `{}`: {}", donor.location.text(), error.what()),
           .hint = error.hint().empty() ? "check the name that `--cache-from` gives" : error.hint()});
    }
  }
  return offers;
}

}  // namespace cswbuild::imagebuild
