#include <fmt/core.h>

#include "imagebuild/build.h"
#include "imagebuild/delivery.h"

namespace cswbuild::imagebuild {
namespace {

std::size_t image_layer_count(const Base& base) { return base.image ? base.image->manifest.layers.size() : 0; }

void put_prefix_on_path(std::vector<std::string>& environment) {
  constexpr std::string_view name = "PATH=";
  auto path =
      std::ranges::find_if(environment, [&](const std::string& variable) { return variable.starts_with(name); });
  if (path == environment.end()) {
    path = environment.insert(path, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  }
  path->insert(name.size(), fmt::format("/{}/bin:", image_prefix));
}

registry::ImageConfig configure(const Base& base, const std::vector<DeliveredLayer>& layers, std::int64_t epoch) {
  registry::ImageConfig config =
      base.image ? base.image->config
                 : registry::ImageConfig{.platform = registry::Platform::of_machine(base.facts.target.machine),
                                         .command = {"python"}};
  put_prefix_on_path(config.environment);
  for (const DeliveredLayer& layer : std::span(layers).subspan(image_layer_count(base))) {
    config.add_layer(layer.diff_id, "cswbuild: " + layer.published.name, epoch);
  }
  return config;
}

registry::Blob config_blob(const registry::ImageConfig& config) {
  std::string bytes = config.serialise();
  registry::Descriptor descriptor{std::string(registry::media_type::config), registry::Digest::of(bytes), bytes.size()};
  return {std::move(descriptor), bytes_opener(std::move(bytes))};
}

Inventory inventory_of(const Base& base, const std::vector<LayerPlan>& plans, const pyspec::Target& target) {
  Inventory inventory{.python = target.python.text(),
                      .base = base.image ? base.image->raw_manifest.digest().text() : "host",
                      .base_layers = image_layer_count(base)};
  inventory.layers.reserve(plans.size());
  for (const LayerPlan& plan : plans) {
    inventory.layers.push_back({plan.name, plan.packages});
  }
  return inventory;
}

PublishedImage publish_manifest(const Base& base, const std::vector<DeliveredLayer>& layers, const Inventory& inventory,
                                const std::vector<Destination>& destinations, const BuildOptions& options) {
  PublishedImage image{.inventory = inventory};
  registry::ImageConfig settings = configure(base, layers, options.epoch);
  inventory.write(settings);
  const registry::Blob config = config_blob(settings);
  registry::Manifest manifest{.config = config.descriptor};
  if (base.image) {
    manifest.annotations["org.opencontainers.image.base.digest"] = inventory.base;
  }
  for (const auto& [layer, diff_id] : layers) {
    manifest.layers.push_back(layer.descriptor);
    image.layers.push_back(layer);
    image.uploaded_bytes += layer.transfer == registry::Transfer::uploaded ? layer.descriptor.size : 0;
  }
  const registry::RawManifest raw_manifest = manifest.serialise();
  image.digest = raw_manifest.digest();
  image.tag = registry::derived_tag(image.digest);

  for (Destination destination : destinations) {
    if (!destination.store->has_blob(config.descriptor)) {
      destination.store->put_blob(config);
    }
    destination.tags.insert(destination.tags.begin(), image.tag);
    destination.store->put_manifest(raw_manifest, destination.tags);
  }
  return image;
}

}  // namespace

std::vector<LayerPlan> plan_image(Draft& draft, std::size_t max_layers) {
  const std::size_t base_layers = image_layer_count(draft.base) + draft.host_layers.size();
  if (base_layers >= max_layers) {
    throw Error(Failure::usage,
                fmt::format("the base has {} layers, which leaves none of the {} allowed for the venv", base_layers,
                            max_layers),
                "raise `--max-layers` (Docker takes 125, Podman 500), or use a base with fewer layers");
  }
  std::vector<LayerPlan> plans;
  plans.reserve(draft.host_layers.size());
  for (HostLayer& layer : draft.host_layers) {
    plans.push_back({.name = std::move(layer.name), .entries = std::move(layer.entries)});
  }
  append(plans, plan_layers(std::move(draft.bundles), max_layers - base_layers));
  return plans;
}

PublishedImage publish(Draft draft, const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                       const std::vector<Destination>& destinations, const BuildOptions& options,
                       Workspace& workspace) {
  const std::vector<LayerPlan> plans = plan_image(draft, options.max_layers);
  Bytecode bytecode(environment, interpreter, options.epoch, workspace);
  const auto deliver = [&] {
    const auto layers = deliver_layers(draft.base, plans, bytecode, destinations, options, workspace);
    auto edits = scanner::find_edits(environment, workspace.memo, workspace.jobs);
    std::erase_if(edits,
                  [&](const auto& edited) { return std::ranges::binary_search(draft.from_wheels, edited.first); });
    Inventory inventory = inventory_of(draft.base, plans, interpreter.target);
    inventory.packages = list_packages(environment, edits, plans, interpreter.target, workspace.memo);
    PublishedImage image = publish_manifest(draft.base, layers, inventory, destinations, options);
    image.edits = std::move(edits);
    return image;
  };
  try {
    return deliver();
  } catch (const Error& error) {
    if (error.code() != "blob-missing") {
      throw;
    }
    return deliver();  // The registry collected a blob after it said that it had it.
  }
}

}  // namespace cswbuild::imagebuild
