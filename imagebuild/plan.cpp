#include "imagebuild/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>

#include "support/sha256.h"

namespace cswbuild::imagebuild {
namespace {

constexpr std::uint64_t large_package_size = 6 * MiB;
constexpr std::size_t most_buckets = 16;
constexpr std::uint64_t huge_package_size = 256 * MiB;
constexpr std::uint64_t binary_size = 1 * MiB;
constexpr std::uint64_t binaries_layer_size = 512 * MiB;
constexpr std::size_t most_shards = 32;

std::string layer_name(const contents::Bundle& bundle) {
  switch (bundle.kind) {
    case contents::Bundle::Kind::scaffolding:
      return "scaffolding";
    case contents::Bundle::Kind::unowned:
      return "unowned files";
    case contents::Bundle::Kind::editable:
      return bundle.packages.front() + " (editable)";
    case contents::Bundle::Kind::addition:
      return bundle.name;
    case contents::Bundle::Kind::package:
      break;
  }
  return bundle.packages.front();
}

LayerPlan layer_of(contents::Bundle bundle) {
  return {layer_name(bundle), std::move(bundle.packages), std::move(bundle.entries)};
}

void merge_into(LayerPlan& layer, LayerPlan other) {
  const auto middle = std::ssize(layer.entries);
  append(layer.entries, std::move(other.entries));
  std::ranges::inplace_merge(layer.entries, layer.entries.begin() + middle, {}, &Entry::path);
  append(layer.packages, std::move(other.packages));
  std::ranges::sort(layer.packages);
  layer.packages.erase(std::ranges::unique(layer.packages).begin(), layer.packages.end());
}

/// The size from which a package has a layer to itself, so that no more than `most` do.
std::uint64_t own_layer_threshold(const std::vector<LayerPlan>& packages, std::size_t most) {
  std::vector<std::uint64_t> sizes;
  sizes.reserve(packages.size());
  for (const LayerPlan& package : packages) {
    sizes.push_back(total_size(package.entries));
  }
  std::ranges::sort(sizes, std::greater());
  return most < sizes.size() ? std::max(large_package_size, sizes[most] + 1) : large_package_size;
}

bool is_binary(const Entry& entry) { return entry.size >= binary_size && !entry.path.ends_with(".py"); }

/// Enough that each holds a twentieth of the package at most. A power of two, so that an edit seldom changes it.
std::size_t shard_count(const Entries& entries) {
  std::uint64_t small_files = 0;
  for (const Entry& entry : entries) {
    const bool gets_bytecode = entry.path.ends_with(".py");
    small_files += is_binary(entry) ? 0 : entry.size * (gets_bytecode ? 2 : 1);
  }
  return std::min(std::bit_ceil(small_files * 20 / total_size(entries) + 1), most_shards);
}

/// For each entry of a huge package, the name of its part. Big binaries, which nobody edits, stay apart from the
/// rest, which is dealt into shards by path.
std::vector<std::string> name_parts(const Entries& entries) {
  const std::size_t shards = shard_count(entries);
  std::vector<std::string> parts;
  std::uint64_t binaries = 0;
  for (const Entry& entry : entries) {
    if (is_binary(entry)) {
      parts.push_back(fmt::format("binaries {}", binaries / binaries_layer_size + 1));
      binaries += entry.size;
    } else {
      parts.push_back(fmt::format("code {}", Fingerprint::of(entry.path).low % shards + 1));
    }
  }
  return parts;
}

/// Splits each huge package, while there is room, so that a hand edit repacks and resends little of it.
std::vector<LayerPlan> split_huge_packages(std::vector<LayerPlan> packages, std::size_t spare) {
  std::vector<LayerPlan> layers;
  for (LayerPlan& package : packages) {
    const bool is_huge = total_size(package.entries) >= huge_package_size;
    const std::vector<std::string> names = is_huge ? name_parts(package.entries) : std::vector<std::string>();
    std::map<std::string, Entries> parts;
    for (const std::string& name : names) {
      parts[name];
    }
    if (parts.size() < 2 || parts.size() - 1 > spare) {
      layers.push_back(std::move(package));
      continue;
    }
    spare -= parts.size() - 1;
    for (std::size_t i = 0; i < names.size(); ++i) {
      parts[names[i]].push_back(std::move(package.entries[i]));
    }
    for (auto& [name, entries] : parts) {
      layers.push_back({fmt::format("{} ({})", package.name, name), package.packages, std::move(entries)});
    }
  }
  return layers;
}

std::vector<LayerPlan> plan_packages(std::vector<LayerPlan> packages, std::size_t room) {
  std::vector<LayerPlan> buckets(std::clamp<std::size_t>(room / 2, 1, most_buckets));
  const std::uint64_t threshold = own_layer_threshold(packages, room - buckets.size());

  std::vector<LayerPlan> layers;
  for (LayerPlan& package : packages) {
    if (total_size(package.entries) >= threshold) {
      layers.push_back(std::move(package));
    } else {
      const std::size_t bucket = static_cast<unsigned char>(sha256(package.name)[0]) % buckets.size();
      buckets[bucket].name = fmt::format("small packages {}", bucket + 1);
      merge_into(buckets[bucket], std::move(package));
    }
  }
  const std::size_t spare = room - buckets.size() - layers.size();
  layers = split_huge_packages(std::move(layers), spare);
  std::erase_if(buckets, [](const LayerPlan& bucket) { return bucket.entries.empty(); });
  append(layers, std::move(buckets));
  return layers;
}

}  // namespace

std::vector<LayerPlan> plan_layers(std::vector<contents::Bundle> bundles, std::size_t most_layers) {
  std::erase_if(bundles, [](const contents::Bundle& bundle) { return bundle.entries.empty(); });
  std::ranges::stable_sort(bundles, {},
                           [](const contents::Bundle& bundle) { return std::tie(bundle.kind, bundle.packages); });

  std::vector<LayerPlan> packages;
  std::vector<LayerPlan> others;
  for (contents::Bundle& bundle : bundles) {
    auto& group = bundle.kind == contents::Bundle::Kind::package ? packages : others;
    group.push_back(layer_of(std::move(bundle)));
  }

  const std::size_t room = most_layers > others.size() ? most_layers - others.size() : 1;
  std::vector<LayerPlan> layers = plan_packages(std::move(packages), room);
  append(layers, std::move(others));
  while (layers.size() > most_layers) {
    merge_last_two(layers);
  }
  return layers;
}

void merge_last_two(std::vector<LayerPlan>& layers) {
  LayerPlan last = std::move(layers.back());
  layers.pop_back();
  layers.back().name = "the rest";
  merge_into(layers.back(), std::move(last));
}

}  // namespace cswbuild::imagebuild
