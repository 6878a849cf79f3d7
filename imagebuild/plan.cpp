#include "imagebuild/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "elf/elf.h"
#include "support/sha256.h"
#include "support/threads/resource_limits.h"

namespace cswbuild::imagebuild {
namespace {

using Kind = contents::Bundle::Kind;

constexpr std::uint64_t large_package_size = 6 * MiB;
constexpr std::uint64_t binaries_layer_size = 512 * MiB;
constexpr std::size_t least_data_files = 1000;

LayerPlan layer_of(contents::Bundle bundle) {
  LayerPlan layer{std::move(bundle.name), std::move(bundle.packages), std::move(bundle.entries)};
  const auto as = [&](Tier tier, std::string name) {
    layer.tier = tier;
    layer.name = std::move(name);
    return std::move(layer);
  };
  switch (bundle.kind) {
    case Kind::package:
    case Kind::inherited:
      return as(Tier::code, layer.packages.front());
    case Kind::scaffolding:
      return as(Tier::scaffolding, scaffolding_layer_name);
    case Kind::editable:
      return as(Tier::own_code, layer.packages.front() + " (editable)");
    case Kind::unowned:
      return as(Tier::loose_files, "unowned files");
    case Kind::added_binaries:
      return as(Tier::system, layer.name);
    case Kind::added_files:
      return as(Tier::loose_files, layer.name);
    case Kind::added_code:
      break;
  }
  return as(Tier::own_code, layer.name);
}

void merge_into(LayerPlan& layer, LayerPlan other) {
  const auto middle = std::ssize(layer.entries);
  append(layer.entries, std::move(other.entries));
  std::ranges::inplace_merge(layer.entries, layer.entries.begin() + middle, {}, &Entry::path);
  append(layer.packages, std::move(other.packages));
  std::ranges::sort(layer.packages);
  layer.packages.erase(std::ranges::unique(layer.packages).begin(), layer.packages.end());
}

/// Moves the entries that `is_wanted` out of `from`.
Entries take_out(Entries& from, const auto& is_wanted) {
  const auto wanted = std::ranges::stable_partition(from, std::not_fn(is_wanted));
  Entries taken(std::make_move_iterator(wanted.begin()), std::make_move_iterator(wanted.end()));
  from.erase(wanted.begin(), wanted.end());
  return taken;
}

bool is_data(const Entry& entry) { return entry.kind == FileKind::regular && !entry.path.ends_with(".py"); }
bool is_binary(const Entry& entry) { return entry.size >= large_file_size && is_data(entry); }

/// Its binaries and its data, as far as they are worth layers and there are `spare` ones. `package` keeps the rest.
std::vector<LayerPlan> split_off_native_parts(LayerPlan& package, std::size_t spare) {
  std::uint64_t size = 0;
  for (const Entry& entry : package.entries) {
    size += is_binary(entry) ? entry.size : 0;
  }
  std::vector<LayerPlan> parts;
  if (spare == 0 || size < large_package_size || std::ranges::none_of(package.entries, elf::may_be_elf)) {
    return parts;
  }
  size = 0;
  for (Entry& entry : take_out(package.entries, is_binary)) {
    if (parts.empty() || (size > 0 && size + entry.size > binaries_layer_size && parts.size() < spare)) {
      parts.push_back(
          {fmt::format("{} (binaries {})", package.name, parts.size() + 1), package.packages, {}, Tier::binaries});
      size = 0;
    }
    size += entry.size;
    parts.back().entries.push_back(std::move(entry));
  }
  if (parts.size() < spare &&
      std::cmp_greater_equal(std::ranges::count_if(package.entries, is_data), least_data_files)) {
    parts.push_back({package.name + " (data)", package.packages, take_out(package.entries, is_data), Tier::data});
  }
  return parts;
}

/// The largest go first, since two venvs are most likely to share those. An edit seldom changes a size's power of two.
void sort_by_size(std::vector<LayerPlan>& layers) {
  std::vector<std::pair<int, std::size_t>> order;
  order.reserve(layers.size());
  for (const LayerPlan& layer : layers) {
    order.emplace_back(-static_cast<int>(std::bit_width(total_size(layer.entries))), order.size());
  }
  std::ranges::sort(order);
  std::vector<LayerPlan> sorted;
  std::ranges::transform(order, std::back_inserter(sorted),
                         [&](const auto& place) { return std::move(layers[place.second]); });
  layers = std::move(sorted);
}

/// How some packages are dealt into layers.
struct Dealing {
  std::string_view bucket_name;
  std::size_t most_buckets = 0;
  std::uint64_t least_own_size = 0;  ///< From this size a package gets a layer of its own, while there is room.
};

constexpr Dealing of_own_packages{"small packages", 16, large_package_size};

/// Two venvs on one parent inherit different sets of packages, so they can share only layers that hold one.
constexpr Dealing of_inherited_packages{"inherited packages", 2, 0};

LayerPlan fill_bucket(std::string name, std::vector<LayerPlan> packages) {
  LayerPlan bucket{.name = std::move(name), .tier = Tier::small_packages};
  std::size_t count = 0;
  for (const LayerPlan& package : packages) {
    count += package.entries.size();
  }
  if (count >= many_entries) {
    release_freed_memory();
  }
  bucket.entries.reserve(count);
  for (LayerPlan& package : packages) {
    merge_into(bucket, std::move(package));
  }
  return bucket;
}

std::vector<LayerPlan> plan_packages(std::vector<LayerPlan> packages, std::size_t room, const Dealing& dealing) {
  std::vector<std::vector<LayerPlan>> buckets(std::clamp<std::size_t>(room / 2, 1, dealing.most_buckets));
  std::size_t spare = room - buckets.size();
  std::vector<LayerPlan> layers;
  sort_by_size(packages);
  for (LayerPlan& package : packages) {
    std::vector<LayerPlan> parts = split_off_native_parts(package, spare > 0 ? spare - 1 : 0);
    // What is left of a package that was split counts with its bytecode, so that few such rests fill the buckets.
    const std::uint64_t size = total_size(package.entries) * (parts.empty() ? 1 : 2);
    spare -= parts.size();
    append(layers, std::move(parts));
    if (spare > 0 && size >= dealing.least_own_size) {
      --spare;
      layers.push_back(std::move(package));
    } else {
      const std::size_t bucket = static_cast<unsigned char>(sha256(package.name)[0]) % buckets.size();
      buckets[bucket].push_back(std::move(package));
    }
  }
  sort_by_size(layers);
  for (std::size_t i = 0; i < buckets.size(); ++i) {
    LayerPlan bucket = fill_bucket(fmt::format("{} {}", dealing.bucket_name, i + 1), std::move(buckets[i]));
    if (!bucket.entries.empty()) {
      layers.push_back(std::move(bucket));
    }
  }
  return layers;
}

}  // namespace

std::vector<LayerPlan> plan_layers(std::vector<contents::Bundle> bundles, const std::set<std::string>& edited,
                                   std::size_t most_layers) {
  std::erase_if(bundles, [](const contents::Bundle& bundle) { return bundle.entries.empty(); });
  std::ranges::stable_sort(bundles, {},
                           [](const contents::Bundle& bundle) { return std::tie(bundle.kind, bundle.packages); });

  std::vector<LayerPlan> packages;
  std::vector<LayerPlan> inherited;
  std::vector<LayerPlan> others;
  LayerPlan edits{.name = "edited files", .tier = Tier::edits};
  for (contents::Bundle& bundle : bundles) {
    std::vector<LayerPlan>& of_its_kind = bundle.kind == Kind::inherited ? inherited : packages;
    LayerPlan layer = layer_of(std::move(bundle));
    const bool is_package = layer.tier == Tier::code;
    const auto is_edited = [&](const Entry& entry) { return edited.contains(entry.path); };
    if (is_package && !edited.empty() && std::ranges::any_of(layer.entries, is_edited)) {
      merge_into(edits, {.packages = layer.packages, .entries = take_out(layer.entries, is_edited)});
    }
    (is_package ? of_its_kind : others).push_back(std::move(layer));
  }
  if (!edits.entries.empty()) {
    others.push_back(std::move(edits));
  }

  const std::size_t room = most_layers > others.size() ? most_layers - others.size() : 1;
  std::vector<LayerPlan> layers =
      plan_packages(std::move(inherited), std::max<std::size_t>(room / 2, 1), of_inherited_packages);
  append(layers, plan_packages(std::move(packages), std::max<std::size_t>(room - layers.size(), 1), of_own_packages));
  append(layers, std::move(others));
  std::ranges::stable_sort(layers, {}, &LayerPlan::tier);
  while (layers.size() > most_layers) {
    merge_last_two(layers);
  }
  return layers;
}

void merge_last_two(std::vector<LayerPlan>& layers) {
  LayerPlan last = std::move(layers.back());
  layers.pop_back();
  layers.back().name = merged_layer_name;
  merge_into(layers.back(), std::move(last));
}

}  // namespace cswbuild::imagebuild
