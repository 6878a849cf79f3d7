#include "imagebuild/donors.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "imagebuild/stored_inventory.h"
#include "support/threads/parallel.h"

namespace cswbuild::imagebuild {
namespace {

/// Reading an image takes two requests, which last about as long as packing and sending this many bytes.
constexpr std::uint64_t cost_of_an_image = 4 * MiB;
constexpr std::size_t images_at_a_time = concurrent_requests;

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

/// A damaged image offers none, and is read again the next time. `asked` counts the images that took a request.
std::vector<OfferedLayer> recall_layers_of(const Donor& donor, const std::string& tag, Memo& memo,
                                           std::atomic<std::size_t>& asked) {
  const bool may_move = !registry::is_derived_tag(tag);
  try {
    asked += may_move ? 1 : 0;
    const auto digest = may_move ? donor.store->find_digest(tag) : std::nullopt;
    if (may_move && !digest) {
      return {};
    }
    return memo.get<std::vector<OfferedLayer>>(digest ? registry::derived_tag(*digest) : tag,
                                               Fingerprint::of(donor.location.text()), [&] {
                                                 asked += may_move ? 0 : 1;
                                                 return layers_of(donor, digest ? digest->text() : tag);
                                               });
  } catch (const Error& error) {
    if (error.code() == Code::network || error.code() == Code::unauthorized || error.code() == Code::tls) {
      throw;
    }
    return {};
  }
}

/// `latest` is the likeliest to help. Other tags that can move come last, since each takes a request in every build.
std::vector<std::string> tags_to_read(const Donor& donor) {
  std::vector<std::string> tags = donor.store->list_tags();
  std::erase_if(tags,
                [](const std::string& tag) { return tag.starts_with("sha256-") || registry::is_bookkeeping_tag(tag); });
  std::ranges::stable_sort(
      tags, {}, [](const std::string& tag) { return std::pair(tag == "latest", registry::is_derived_tag(tag)); });
  return tags;
}

}  // namespace

DonorSearch::DonorSearch(const std::vector<Donor>& donors, std::string_view media_type, Memo& memo)
    : media_type_(media_type), memo_(memo) {
  for (const Donor& donor : donors) {
    Source& source = sources_.emplace_back(Source{donor});
    try {
      source.unread_tags = tags_to_read(donor);
      read_some(source);
    } catch (const Error& error) {
      give_up(source, error);
    }
  }
}

bool DonorSearch::read_more(std::uint64_t wanted_bytes) {
  bool has_read = false;
  for (Source& source : sources_) {
    if (source.unread_tags.empty() || source.images_asked_for >= images_at_a_time + (wanted_bytes / cost_of_an_image)) {
      continue;
    }
    has_read = true;
    try {
      read_some(source);
    } catch (const Error& error) {
      give_up(source, error);
    }
  }
  return has_read;
}

void DonorSearch::read_some(Source& source) {
  std::vector<std::string>& tags = source.unread_tags;
  std::vector<std::vector<OfferedLayer>> images(std::min(tags.size(), images_at_a_time));
  std::atomic<std::size_t> asked = 0;
  parallel_for(images.size(), concurrent_requests, [&](std::size_t i) {
    images[i] = recall_layers_of(source.donor, tags[tags.size() - 1 - i], memo_, asked);
  });
  tags.resize(tags.size() - images.size());
  source.images_asked_for += asked;
  const registry::Image holder{source.donor.store, source.donor.location};
  std::vector<OfferedLayer> layers;
  std::ranges::for_each(images, [&](auto& image) { append(layers, std::move(image)); });
  for (const OfferedLayer& layer : layers) {
    source.has_offered = true;
    if (layer.media_type == media_type_) {
      offers_.by_diff_id.try_emplace(
          registry::Digest::parse(layer.diff_id),
          holder.blob({layer.media_type, registry::Digest::parse(layer.digest), layer.size}));
      offers_.names.insert(layer.name);
    }
  }
  if (tags.empty() && !source.has_offered && !source.donor.is_target) {
    throw Error(Failure::usage, "it has no image that cswbuild made");
  }
}

void DonorSearch::give_up(Source& source, const Error& error) {
  source.unread_tags.clear();
  findings_.push_back(
      {.code = Code::cache_from_unusable,
       .message = fmt::format("no layer is taken from `{}`: {}", source.donor.location.text(), error.what()),
       .hint = error.hint().empty() ? "check the name that `--cache-from` gives" : error.hint()});
}

}  // namespace cswbuild::imagebuild
