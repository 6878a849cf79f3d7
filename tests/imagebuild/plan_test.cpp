#include "imagebuild/plan.h"

#include <map>

#include "scratch.h"

namespace cswbuild::imagebuild {
namespace {

contents::Bundle sized_bundle(const std::string& name, std::uint64_t size,
                              contents::Bundle::Kind kind = contents::Bundle::Kind::package) {
  return {kind, {name}, {Entry{.path = name + "/file", .size = size}}};
}

std::vector<contents::Bundle> mixed_bundles(int small, int large) {
  std::vector<contents::Bundle> bundles{sized_bundle("stray", 1, contents::Bundle::Kind::unowned),
                                        sized_bundle("zoo", 1, contents::Bundle::Kind::editable),
                                        sized_bundle("pip", 1, contents::Bundle::Kind::scaffolding)};
  for (int i = 0; i < small + large; ++i) {
    bundles.push_back(i < small ? sized_bundle("small" + std::to_string(i), KiB)
                                : sized_bundle("large" + std::to_string(i - small), (50 + i - small) * MiB));
  }
  return bundles;
}

std::map<std::string, std::vector<std::string>> packages_by_layer(const std::vector<LayerPlan>& layers) {
  std::map<std::string, std::vector<std::string>> packages;
  for (const LayerPlan& layer : layers) {
    packages[layer.name] = layer.packages;
  }
  return packages;
}

TEST(Plan, LargePackagesComeFirstAndWhatChangesOftenLast) {
  const auto layers = plan_layers(mixed_bundles(1, 2), 100);
  using testing::Field;
  EXPECT_THAT(layers,
              testing::ElementsAre(Field(&LayerPlan::name, "large0"), Field(&LayerPlan::name, "large1"),
                                   Field(&LayerPlan::name, testing::StartsWith("small packages")),
                                   Field(&LayerPlan::name, "scaffolding"), Field(&LayerPlan::name, "zoo (editable)"),
                                   Field(&LayerPlan::name, "unowned files")));
}

TEST(Plan, AddingASmallPackageChangesOneLayer) {
  auto before = packages_by_layer(plan_layers(mixed_bundles(80, 5), 100));
  const auto after = packages_by_layer(plan_layers(mixed_bundles(81, 5), 100));
  EXPECT_EQ(std::ranges::count_if(after, [&](const auto& layer) { return before[layer.first] != layer.second; }), 1);
}

TEST(Plan, AnyLimitIsKeptAndNoEntryIsLost) {
  for (std::size_t limit = 1; limit < 60; ++limit) {
    const auto layers = plan_layers(mixed_bundles(40, 30), limit);
    EXPECT_LE(layers.size(), limit);
    std::size_t entries = 0;
    for (const LayerPlan& layer : layers) {
      EXPECT_TRUE(std::ranges::is_sorted(layer.entries, {}, &Entry::path));
      entries += layer.entries.size();
    }
    EXPECT_EQ(entries, 73);
  }
}

TEST(Plan, WhenRoomIsShortTheLargestKeepTheirOwnLayers) {
  const auto layers = packages_by_layer(plan_layers(mixed_bundles(10, 30), 13));
  EXPECT_TRUE(layers.contains("large29"));
  EXPECT_FALSE(layers.contains("large0"));
}

TEST(Plan, AHugePackageKeepsItsSourcesInSmallLayersAwayFromItsBinaries) {
  const auto torch = [] {
    contents::Bundle bundle{
        contents::Bundle::Kind::package, {"torch"}, {Entry{.path = "torch/lib.so", .size = 450 * MiB}}};
    for (int i = 1000; i < 4000; ++i) {
      bundle.entries.push_back({.path = "torch/m" + std::to_string(i) + ".py", .size = 20 * KiB});
    }
    return std::vector{bundle};
  };
  const auto layers = plan_layers(torch(), 100);
  EXPECT_THAT(layers.front().entries, testing::SizeIs(1));
  for (const LayerPlan& layer : std::span(layers).subspan(1)) {
    EXPECT_LT(total_size(layer.entries) * 5 / 2, 50 * MiB);
    EXPECT_THAT(layer.packages, testing::ElementsAre("torch"));
  }
  EXPECT_THAT(plan_layers(torch(), 4), testing::SizeIs(1));
}

}  // namespace
}  // namespace cswbuild::imagebuild
