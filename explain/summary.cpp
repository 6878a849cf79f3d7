#include "explain/summary.h"

namespace cswbuild::explain {
namespace {

class RehearsalStore final : public registry::Store {
 public:
  void connect() override {}
  bool has_blob(const registry::Descriptor& /*descriptor*/) override { return true; }
  registry::Transfer put_blob(const registry::Blob& /*blob*/) override { return registry::Transfer::present; }
  std::unique_ptr<Reader> open_blob(const registry::Descriptor& /*descriptor*/) override {
    throw std::logic_error("a rehearsal keeps no blob");
  }
  std::optional<registry::RawManifest> get_manifest(const std::string& /*reference*/) override { return std::nullopt; }
  void put_manifest(const registry::RawManifest& /*manifest*/, const std::vector<std::string>& /*tags*/) override {}
  [[nodiscard]] std::string image_name(const registry::Digest& digest, const std::string& /*tag*/) const override {
    return digest.text();
  }
};

}  // namespace

imagebuild::PublishedImage summarise(const registry::Image& image) {
  imagebuild::PublishedImage summary{.digest = image.raw_manifest.digest(),
                                     .inventory = imagebuild::Inventory::read(image.config)};
  summary.tag = registry::derived_tag(summary.digest);
  const auto& inventory = summary.inventory;
  for (const registry::Descriptor& descriptor : image.manifest.layers) {
    const std::size_t position = summary.layers.size();
    auto& layer = summary.layers.emplace_back(imagebuild::PublishedLayer{.descriptor = descriptor});
    if (inventory && position < inventory->base_layers) {
      layer.name = "base";
    } else if (inventory && position - inventory->base_layers < inventory->layers.size()) {
      layer.name = inventory->layers[position - inventory->base_layers].name;
      layer.packages = inventory->layers[position - inventory->base_layers].packages;
    }
  }
  return summary;
}

std::shared_ptr<registry::Store> rehearsal_store() { return std::make_shared<RehearsalStore>(); }

}  // namespace cswbuild::explain
