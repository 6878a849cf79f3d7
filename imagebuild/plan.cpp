#include "imagebuild/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/sha256.h"

namespace cswbuild::imagebuild {
namespace {

constexpr std::uint64_t large_package_size = 6 * MiB;
constexpr std::size_t most_buckets = 16;

std::string layer_name(const Bundle& bundle) {
  switch (bundle.kind) {
    case Bundle::Kind::scaffolding:
      return "scaffolding";
    case Bundle::Kind::unowned:
      return "unowned files";
    case Bundle::Kind::editable:
      return bundle.packages.front() + " (editable)";
    case Bundle::Kind::package:
      break;
  }
  return bundle.packages.front();
}

LayerPlan layer_of(Bundle bundle) {
  return {layer_name(bundle), std::move(bundle.packages), std::move(bundle.entries)};
}

void merge_into(LayerPlan& layer, LayerPlan other) {
  const auto middle = std::ssize(layer.entries);
  append(layer.entries, std::move(other.entries));
  std::ranges::inplace_merge(layer.entries, layer.entries.begin() + middle, {}, &Entry::path);
  append(layer.packages, std::move(other.packages));
  std::ranges::sort(layer.packages);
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
  std::erase_if(buckets, [](const LayerPlan& bucket) { return bucket.entries.empty(); });
  append(layers, std::move(buckets));
  return layers;
}

}  // namespace

std::vector<LayerPlan> plan_layers(std::vector<Bundle> bundles, std::size_t most_layers) {
  std::erase_if(bundles, [](const Bundle& bundle) { return bundle.entries.empty(); });
  std::ranges::sort(bundles, {}, [](const Bundle& bundle) { return std::tie(bundle.kind, bundle.packages); });

  std::vector<LayerPlan> packages;
  std::vector<LayerPlan> others;
  for (Bundle& bundle : bundles) {
    auto& group = bundle.kind == Bundle::Kind::package ? packages : others;
    group.push_back(layer_of(std::move(bundle)));
  }

  const std::size_t room = most_layers > others.size() ? most_layers - others.size() : 1;
  std::vector<LayerPlan> layers = plan_packages(std::move(packages), room);
  append(layers, std::move(others));
  while (layers.size() > most_layers) {
    LayerPlan last = std::move(layers.back());
    layers.pop_back();
    layers.back().name = "the rest";
    merge_into(layers.back(), std::move(last));
  }
  return layers;
}

}  // namespace cswbuild::imagebuild
