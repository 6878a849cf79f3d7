#include "imagebuild/stored_inventory.h"

#include <fmt/core.h>

#include <algorithm>

#include "contents/prefix.h"
#include "imagebuild/layer/tar.h"
#include "support/archive/tar_reader.h"
#include "support/lookup.h"

namespace cswbuild::imagebuild {
namespace {

constexpr std::string_view inventory_labels = "cswbuild.inventory.";

/// The whole text. An earlier cswbuild writes it beside the labels that it inherits, so it outranks them.
constexpr const char* whole_inventory_label = "cswbuild.inventory.v1";

/// The `diff_id` of the layer that has the text, which stays the same if a copy is compressed anew.
constexpr const char* inventory_layer_label = "cswbuild.inventory.v2.layer";

/// containerd takes 4,096 bytes for a label's name and value.
constexpr std::size_t inventory_part_size = 4000;

/// Escaping may double it, and podman takes a config of 4 MiB.
constexpr std::size_t largest_inventory_in_labels = 384 * KiB;
constexpr std::uint64_t largest_inventory = 256 * MiB;

std::string inventory_part_label(std::size_t number) { return fmt::format("cswbuild.inventory.v2.{:02}", number); }

bool is_inventory_label(const registry::Annotations::value_type& label) {
  return label.first.starts_with(inventory_labels);
}

void cut_into_labels(std::string_view text, registry::Annotations& labels) {
  for (std::size_t number = 0; !text.empty(); ++number) {
    std::size_t size = std::min(text.size(), inventory_part_size);
    while (size < text.size() && (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80U) {
      --size;  // Each part must be UTF-8 by itself.
    }
    labels[inventory_part_label(number)] = text.substr(0, size);
    text.remove_prefix(size);
  }
}

std::optional<std::string> inventory_in_labels(const registry::Annotations& labels) {
  std::string text;
  for (std::size_t number = 0; labels.contains(inventory_part_label(number)); ++number) {
    text += labels.at(inventory_part_label(number));
  }
  return text.empty() ? std::nullopt : std::optional(std::move(text));
}

/// Nothing if another tool has merged that layer with the others.
std::optional<std::string> inventory_in_layer(const registry::Image& image, const std::string& diff_id) {
  const std::vector<registry::Digest>& diff_ids = image.config.diff_ids;
  const auto index =
      static_cast<std::size_t>(std::ranges::find(diff_ids, registry::Digest::parse(diff_id)) - diff_ids.begin());
  if (index >= std::min(diff_ids.size(), image.manifest.layers.size())) {
    return std::nullopt;
  }
  const auto blob = image.store->open_blob(image.manifest.layers[index]);
  TarReader tar(*blob);
  std::string text;
  while (const auto member = tar.next()) {
    if (member->kind == FileKind::regular) {
      text = read_all(tar, largest_inventory, "the inventory");
    }
  }
  return text;
}

std::optional<std::string> inventory_text(const registry::Image& image) {
  if (const std::string* whole = value_at(image.config.labels, whole_inventory_label)) {
    return *whole;
  }
  const std::string* diff_id = value_at(image.config.labels, inventory_layer_label);
  return diff_id != nullptr ? inventory_in_layer(image, *diff_id) : inventory_in_labels(image.config.labels);
}

registry::Blob compressed_layer(std::string_view tar, Compression compression) {
  std::string bytes;
  Compressor compressor(compression, [&](std::string_view piece) { bytes += piece; });
  compressor.write(tar);
  compressor.finish();
  return registry::Blob::of(
      compression == Compression::gzip ? registry::media_type::gzip_layer : registry::media_type::zstd_layer,
      std::move(bytes));
}

}  // namespace

bool has_inventory(const registry::ImageConfig& config) {
  return std::ranges::any_of(config.labels, is_inventory_label);
}

std::optional<Inventory> read_inventory(const registry::Image& image) {
  const auto text = inventory_text(image);
  return text ? std::optional(Inventory::parse(*text)) : std::nullopt;
}

std::optional<registry::Blob> store_inventory(Inventory& inventory, registry::ImageConfig& config,
                                              const base::BaseFacts& base, const BuildOptions& options, Memo& memo) {
  std::erase_if(config.labels, is_inventory_label);
  if (const std::string text = inventory.serialise(); text.size() <= largest_inventory_in_labels) {
    cut_into_labels(text, config.labels);
    return std::nullopt;
  }
  inventory.layers.push_back({.name = "inventory"});
  std::string tar;
  write_tar({Entry::bytes(contents::under_prefix(".cswbuild-inventory.json"), inventory.serialise())}, base,
            options.epoch, memo, [&](std::string_view piece) { tar += piece; });
  const registry::Digest diff_id = registry::Digest::of(tar);
  config.add_layer(diff_id, "cswbuild: inventory", options.epoch);
  config.labels[inventory_layer_label] = diff_id.text();
  return compressed_layer(tar, options.compression);
}

}  // namespace cswbuild::imagebuild
