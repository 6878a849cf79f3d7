#include "imagebuild/publish.h"

#include <fmt/core.h>

#include "contents/worker_report.h"
#include "imagebuild/stored_inventory.h"
#include "imagebuild/take_inventory.h"
#include "support/fs/path.h"
#include "support/lookup.h"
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
  const std::string digest = registry::Digest::of(config.serialise()).text();
  config.environment.push_back(fmt::format("{}={}", contents::image_id_variable, digest.substr(digest.size() - 16)));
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

/// What remains to be sent once the planned layers are there.
struct Assembly {
  std::vector<DeliveredLayer> layers;
  std::optional<registry::Blob> inventory_layer;  ///< The last of those, if there is one.
  scanner::Edits edits;
  Inventory inventory;
  registry::RawManifest manifest;
  std::vector<registry::Blob> blobs;
  registry::Referrers referrers;
};

void write_manifest(Assembly& assembly, const base::Base& base, const registry::ImageConfig& settings,
                    std::int64_t epoch, const Describe& describe) {
  const auto config = registry::Blob::of(registry::media_type::config, settings.serialise());
  registry::Manifest manifest{.config = config.descriptor, .annotations = annotate(base, assembly.inventory, epoch)};
  for (const DeliveredLayer& layer : assembly.layers) {
    manifest.layers.push_back(layer.published.descriptor);
  }
  assembly.manifest = manifest.serialise();
  assembly.blobs = {config};
  if (describe) {
    registry::Attachment attachment = describe(assembly.manifest, assembly.inventory);
    append(assembly.blobs, std::move(attachment.blobs));
    assembly.referrers.push_back(std::move(attachment.referrer));
  }
}

registry::Transfer send_unless_present(const registry::Blob& blob, registry::Store& store) {
  return store.has_blob(blob.descriptor) ? registry::Transfer::present : store.put_blob(blob);
}

void send_assembly(Assembly& assembly, Destination destination) {
  if (assembly.inventory_layer) {
    registry::Transfer& transfer = assembly.layers.back().published.transfer;
    transfer = std::max(transfer, send_unless_present(*assembly.inventory_layer, *destination.store));
  }
  for (const registry::Blob& blob : assembly.blobs) {
    send_unless_present(blob, *destination.store);
  }
  destination.tags.insert(destination.tags.begin(), registry::derived_tag(assembly.manifest.digest()));
  destination.store->put_manifest(assembly.manifest, destination.tags, assembly.referrers);
}

PublishedImage summarise_assembly(Assembly assembly) {
  PublishedImage image{.digest = assembly.manifest.digest(),
                       .edits = std::move(assembly.edits),
                       .inventory = std::move(assembly.inventory)};
  image.tag = registry::derived_tag(image.digest);
  for (const auto& [layer, diff_id] : assembly.layers) {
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
    plans.push_back(
        {std::move(layer.name), {}, std::move(layer.entries), plans.empty() ? Tier::groundwork : Tier::system});
  }
  if (holds_earlier_venv(draft.base)) {
    plans.push_back(
        {.name = "removal of the base's venv", .entries = {Entry::bytes(contents::under_prefix(".wh..wh..opq"), "")}});
  }
  return plans;
}

/// A large file that is no source is not read before it is packed, so it stays with its package even if it is edited.
bool may_move_to_edits(const TreeFile& file) { return file.stat.size < large_file_size || file.path.ends_with(".py"); }

/// As entries spell them.
std::set<std::string> edited_paths(const scanner::Edits& edits, const scanner::Environment& environment) {
  std::set<std::string> paths;
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (const auto* rows = value_at(edits, distribution.name)) {
      for (const std::string& row : *rows) {
        paths.insert(contents::under_prefix(join_path(parent_of(distribution.info_path), row)));
      }
    }
  }
  return paths;
}

/// What a publication needs to know of where a draft's entries come from.
struct DraftSource {
  contents::BytecodeSupply& bytecode;
  std::set<std::string> edited;  ///< The paths that get the layer of edits.

  /// Gives the hand edits, and the inventory but for its base. It is called once the layers are packed, since all their
  /// files have been hashed by then.
  std::function<std::pair<scanner::Edits, Inventory>(const Draft&, const std::vector<LayerPlan>&)> describe_layers;
};

/// One image on its way out.
class Publication {
 public:
  Publication(Draft draft, const DraftSource& source, const BuildOptions& options, Workspace& workspace,
              const Describe& describe)
      : draft_(std::move(draft)),
        source_(source),
        options_(options),
        workspace_(workspace),
        describe_(describe),
        plans_(plan_image(draft_, source.edited, options.max_layers)),
        packer_(draft_.base.facts, source.bytecode, options, workspace) {}

  PublishedImage run(const Route& route) && {
    for (;; give_up_a_layer()) {
      if (auto image = registry::again_if_blob_missing([&] { return attempt(route); })) {
        return *std::move(image);
      }
    }
  }

 private:
  /// Nothing if the inventory turns out to need a layer, and there is no room for one.
  std::optional<PublishedImage> attempt(const Route& route) {
    Findings findings;
    Assembly assembly = assemble(deliver_layers(draft_.base, plans_, packer_, route, workspace_, findings), route);
    if (assembly.layers.size() > options_.max_layers) {
      return std::nullopt;
    }
    for (const Destination& destination : route.destinations) {
      finish(assembly, destination);
    }
    PublishedImage image = summarise_assembly(std::move(assembly));
    image.findings = std::move(findings);
    image.new_in = new_in_;
    return image;
  }

  void give_up_a_layer() {
    if (plans_.size() < 2 || plans_[plans_.size() - 2].tier == Tier::groundwork) {
      throw Error(Failure::usage,
                  "the image's list of packages and edits needs a layer, and all that are allowed are taken",
                  "raise `--max-layers` (Docker takes 125, Podman 500), or use a base with fewer layers");
    }
    merge_last_two(plans_);
  }

  void finish(Assembly& assembly, const Destination& destination) {
    const registry::Digest digest = assembly.manifest.digest();
    const registry::Store* store = destination.store.get();
    // One that is there is claimed first. Else it might be pruned, be put back by this run, and seem to be another's.
    const bool is_claimed = destination.claim &&
                            destination.store->find_digest(registry::derived_tag(digest)) == digest &&
                            destination.claim(digest, !new_in_.contains(store));
    if (destination.claim && !is_claimed) {
      new_in_.insert(store);
    }
    send_assembly(assembly, destination);
    if (destination.claim && !is_claimed && !destination.claim(digest, false)) {
      throw Error(Failure::unfinished, "a prune removed the image while it was being published",
                  "run the command again", Code::blob_missing);
    }
  }

  Assembly assemble(std::vector<DeliveredLayer> layers, const Route& route) {
    const base::Base& base = draft_.base;
    Assembly assembly{.layers = std::move(layers)};
    Inventory& inventory = assembly.inventory;
    std::tie(assembly.edits, inventory) = source_.describe_layers(draft_, plans_);
    inventory.base = base.image ? base.image->raw_manifest.digest().text() : "host";
    inventory.base_layers = image_layer_count(base);
    registry::ImageConfig config = configure(draft_, assembly.layers, options_.epoch);
    assembly.inventory_layer = store_inventory(inventory, config, base.facts, options_, workspace_.memo);
    if (assembly.inventory_layer) {
      assembly.layers.push_back(
          {{.descriptor = assembly.inventory_layer->descriptor, .name = "inventory"}, config.diff_ids.back()});
    }
    write_manifest(assembly, base, config, options_.epoch, describe_);
    if (route.announce) {
      route.announce(assembly.manifest.digest());
    }
    return assembly;
  }

  Draft draft_;
  const DraftSource& source_;
  const BuildOptions& options_;
  Workspace& workspace_;
  const Describe& describe_;
  std::vector<LayerPlan> plans_;
  Packer packer_;
  std::set<const registry::Store*> new_in_;  ///< It outlasts an attempt, since the next one finds what that published.
};

}  // namespace

std::vector<LayerPlan> plan_image(Draft& draft, const std::set<std::string>& edited, std::size_t max_layers) {
  std::vector<LayerPlan> plans = plan_groundwork(draft);
  const std::size_t base_layers = image_layer_count(draft.base) + plans.size();
  if (base_layers >= max_layers) {
    throw Error(Failure::usage,
                fmt::format("the base has {} layers, which leaves none of the {} allowed for the venv", base_layers,
                            max_layers),
                "raise `--max-layers` (Docker takes 125, Podman 500), or use a base with fewer layers");
  }
  append(plans, plan_layers(std::move(draft.bundles), edited, max_layers - base_layers));
  std::ranges::stable_sort(plans, {}, &LayerPlan::tier);
  return plans;
}

PublishedImage publish(Draft draft, const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                       const Route& route, const BuildOptions& options, Workspace& workspace,
                       const Describe& describe) {
  const std::optional<Entries> unowned = unowned_entries(draft.bundles);
  const scanner::Edits moved_edits = find_shipped_edits(draft, environment, workspace, may_move_to_edits);
  const auto describe_layers = [&](const Draft& planned, const std::vector<LayerPlan>& plans) {
    scanner::Edits edits = find_shipped_edits(planned, environment, workspace, std::not_fn(may_move_to_edits));
    for (const auto& [name, rows] : moved_edits) {
      append(edits[name], rows);
      std::ranges::sort(edits[name]);
    }
    Inventory inventory = take_inventory({planned, plans, unowned, edits}, environment, interpreter.target, workspace);
    return std::pair(std::move(edits), std::move(inventory));
  };
  contents::Bytecode bytecode(environment, interpreter, options.epoch, workspace);
  const DraftSource source{bytecode, edited_paths(moved_edits, environment), describe_layers};
  return Publication(std::move(draft), source, options, workspace, describe).run(route);
}

PublishedImage publish_finished(Draft draft, const Inventory& inventory, const Route& route,
                                const BuildOptions& options, Workspace& workspace) {
  const auto describe_layers = [&](const Draft& /*planned*/, const std::vector<LayerPlan>& plans) {
    Inventory with_layers = inventory;
    for (const LayerPlan& plan : plans) {
      with_layers.layers.push_back({plan.name, plan.packages});
    }
    return std::pair(scanner::Edits(), std::move(with_layers));
  };
  contents::BytecodeSupply no_more;
  const DraftSource source{no_more, {}, describe_layers};
  return Publication(std::move(draft), source, options, workspace, {}).run(route);
}

}  // namespace cswbuild::imagebuild
