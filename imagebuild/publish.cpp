#include "imagebuild/publish.h"

#include <fmt/core.h>

#include "imagebuild/stored_inventory.h"
#include "imagebuild/take_inventory.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::imagebuild {
namespace {

/// Of a name and its value together. containerd starts no image that has a longer one.
constexpr std::size_t longest_label = 4 * KiB;

std::size_t image_layer_count(const base::Base& base) { return base.image ? base.image->manifest.layers.size() : 0; }

registry::ImageConfig configure(const Draft& draft, const std::vector<DeliveredLayer>& layers, std::int64_t epoch) {
  const base::Base& base = draft.base;
  registry::ImageConfig config =
      base.image ? base.image->config
                 : registry::ImageConfig{.platform = registry::Platform::of_machine(base.facts.target.machine),
                                         .command = {"python"}};
  config.environment = image_variables(draft);
  std::erase_if(config.labels,
                [](const auto& label) { return label.first.size() + label.second.size() > longest_label; });
  for (const DeliveredLayer& layer : std::span(layers).subspan(image_layer_count(base))) {
    config.add_layer(layer.diff_id, "cswbuild: " + layer.published.name, epoch);
  }
  return config;
}

/// The base's name is left out: it depends on where the base was fetched, and the digest must not.
registry::Annotations annotate(const base::Base& base, const Inventory& inventory, std::int64_t epoch) {
  registry::Annotations annotations{
      {"org.opencontainers.image.created", registry::rfc3339(epoch)},
      {"org.opencontainers.image.title", "Cerebras worker image"},
      {"org.opencontainers.image.description", fmt::format("Python {} with {}, made by cswbuild", inventory.python,
                                                           count_of(inventory.packages.size(), "package"))}};
  if (base.image) {
    annotations["org.opencontainers.image.base.digest"] = inventory.base;
  }
  return annotations;
}

/// What remains to be sent once the layers are there.
struct Assembly {
  registry::RawManifest manifest;
  std::vector<registry::Blob> blobs;
  registry::Referrers referrers;
};

Assembly assemble(const base::Base& base, const registry::ImageConfig& settings,
                  const std::vector<DeliveredLayer>& layers, const Inventory& inventory, std::int64_t epoch,
                  const Describe& describe) {
  const auto config = registry::Blob::of(registry::media_type::config, settings.serialise());
  registry::Manifest manifest{.config = config.descriptor, .annotations = annotate(base, inventory, epoch)};
  for (const DeliveredLayer& layer : layers) {
    manifest.layers.push_back(layer.published.descriptor);
  }
  Assembly assembly{.manifest = manifest.serialise(), .blobs = {config}};
  if (describe) {
    registry::Attachment attachment = describe(assembly.manifest, inventory);
    append(assembly.blobs, std::move(attachment.blobs));
    assembly.referrers.push_back(std::move(attachment.referrer));
  }
  return assembly;
}

registry::Transfer send_unless_present(const registry::Blob& blob, registry::Store& store) {
  return store.has_blob(blob.descriptor) ? registry::Transfer::present : store.put_blob(blob);
}

PublishedLayer send_inventory_layer(const registry::Blob& blob, const std::vector<Destination>& destinations) {
  PublishedLayer layer{.descriptor = blob.descriptor, .name = "inventory"};
  for (const Destination& destination : destinations) {
    layer.transfer = std::max(layer.transfer, send_unless_present(blob, *destination.store));
  }
  return layer;
}

void send_assembly(const Assembly& assembly, const std::string& derived_tag, Destination destination) {
  for (const registry::Blob& blob : assembly.blobs) {
    send_unless_present(blob, *destination.store);
  }
  destination.tags.insert(destination.tags.begin(), derived_tag);
  destination.store->put_manifest(assembly.manifest, destination.tags, assembly.referrers);
}

PublishedImage summarise_assembly(const Assembly& assembly, const std::vector<DeliveredLayer>& layers) {
  PublishedImage image{.digest = assembly.manifest.digest()};
  image.tag = registry::derived_tag(image.digest);
  for (const auto& [layer, diff_id] : layers) {
    image.layers.push_back(layer);
    image.uploaded_bytes += layer.transfer == registry::Transfer::uploaded ? layer.descriptor.size : 0;
  }
  std::ranges::transform(assembly.referrers, std::back_inserter(image.referrers), &registry::Referrer::listing);
  return image;
}

/// A prefix that is a link to a folder of another name may hold more than a venv.
bool holds_earlier_venv(const base::Base& base) {
  return base.image && has_inventory(base.image->config) &&
         name_of(base.facts.real_prefix) == name_of(contents::image_prefix);
}

/// The layers that go between the base image, if there is one, and the venv.
std::vector<LayerPlan> plan_groundwork(Draft& draft) {
  std::vector<LayerPlan> plans;
  plans.reserve(draft.host_layers.size());
  for (base::HostLayer& layer : draft.host_layers) {
    plans.push_back({.name = std::move(layer.name), .entries = std::move(layer.entries)});
  }
  if (holds_earlier_venv(draft.base)) {
    plans.push_back(
        {.name = "removal of the base's venv", .entries = {Entry::bytes(contents::under_prefix(".wh..wh..opq"), "")}});
  }
  return plans;
}

}  // namespace

std::vector<LayerPlan> plan_image(Draft& draft, std::size_t max_layers) {
  std::vector<LayerPlan> plans = plan_groundwork(draft);
  const std::size_t base_layers = image_layer_count(draft.base) + plans.size();
  if (base_layers >= max_layers) {
    throw Error(Failure::usage,
                fmt::format("the base has {} layers, which leaves none of the {} allowed for the venv", base_layers,
                            max_layers),
                "raise `--max-layers` (Docker takes 125, Podman 500), or use a base with fewer layers");
  }
  append(plans, plan_layers(std::move(draft.bundles), max_layers - base_layers));
  return plans;
}

PublishedImage publish(Draft draft, const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                       const std::vector<Destination>& destinations, const BuildOptions& options, Workspace& workspace,
                       const Describe& describe) {
  const auto unowned = unowned_entries(draft.bundles);
  const std::size_t groundwork = draft.host_layers.size() + (holds_earlier_venv(draft.base) ? 1 : 0);
  std::vector<LayerPlan> plans = plan_image(draft, options.max_layers);
  const base::Base& base = draft.base;
  contents::Bytecode bytecode(environment, interpreter, options.epoch, workspace);
  const auto attempt = [&]() -> std::optional<PublishedImage> {
    auto layers = deliver_layers(base, plans, bytecode, destinations, options, workspace);
    scanner::Edits edits = find_shipped_edits(environment, draft.from_wheels, workspace);
    Inventory inventory = take_inventory(environment, edits, plans, unowned, interpreter.target, workspace);
    inventory.base = base.image ? base.image->raw_manifest.digest().text() : "host";
    inventory.additions = describe_additions(draft.additions, workspace.memo);
    inventory.base_layers = image_layer_count(base);

    registry::ImageConfig config = configure(draft, layers, options.epoch);
    if (const auto blob = store_inventory(inventory, config, base.facts, options, workspace.memo)) {
      if (layers.size() == options.max_layers) {
        return std::nullopt;
      }
      layers.push_back({send_inventory_layer(*blob, destinations), config.diff_ids.back()});
    }
    const Assembly assembly = assemble(base, config, layers, inventory, options.epoch, describe);
    PublishedImage image = summarise_assembly(assembly, layers);
    for (const Destination& destination : destinations) {
      send_assembly(assembly, image.tag, destination);
    }
    image.edits = std::move(edits);
    image.inventory = std::move(inventory);
    return image;
  };
  // Only once the layers are packed is it known whether the inventory needs one too.
  for (;; merge_last_two(plans)) {
    if (auto image = registry::again_if_blob_missing(attempt)) {
      return *std::move(image);
    }
    if (plans.size() < groundwork + 2) {
      throw Error(Failure::usage,
                  "the image's list of packages and edits needs a layer, and all that are allowed are taken",
                  "raise `--max-layers` (Docker takes 125, Podman 500), or use a base with fewer layers");
    }
  }
}

}  // namespace cswbuild::imagebuild
