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
  const auto layers = plan_layers(mixed_bundles(1, 2), {}, 100);
  using testing::Field;
  EXPECT_THAT(layers, testing::ElementsAre(Field(&LayerPlan::name, "large0"), Field(&LayerPlan::name, "large1"),
                                           Field(&LayerPlan::name, "scaffolding"),
                                           Field(&LayerPlan::name, testing::StartsWith("small packages")),
                                           Field(&LayerPlan::name, "unowned files"),
                                           Field(&LayerPlan::name, "zoo (editable)")));
}

TEST(Plan, AddingASmallPackageChangesOneLayer) {
  auto before = packages_by_layer(plan_layers(mixed_bundles(80, 5), {}, 100));
  const auto after = packages_by_layer(plan_layers(mixed_bundles(81, 5), {}, 100));
  EXPECT_EQ(std::ranges::count_if(after, [&](const auto& layer) { return before[layer.first] != layer.second; }), 1);
}

TEST(Plan, AnyLimitIsKeptAndNoEntryIsLost) {
  for (std::size_t limit = 1; limit < 60; ++limit) {
    const auto layers = plan_layers(mixed_bundles(40, 30), {}, limit);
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
  const auto layers = packages_by_layer(plan_layers(mixed_bundles(10, 30), {}, 13));
  EXPECT_TRUE(layers.contains("large14"));
  EXPECT_FALSE(layers.contains("large0"));
}

TEST(Plan, BinariesComeFirstAndEditsAfterAllCode) {
  const auto bundles = [] {
    contents::Bundle torch{contents::Bundle::Kind::package, {"torch"}};
    for (int i = 1000; i < 4000; ++i) {
      torch.entries.push_back({.path = "torch/m" + std::to_string(i) + (i % 2 == 0 ? ".py" : ".h"), .size = 20 * KiB});
    }
    torch.entries.push_back({.path = "torch/z1.so", .size = 450 * MiB});
    torch.entries.push_back({.path = "torch/z2.so", .size = 450 * MiB});
    return std::vector{sized_bundle("pure", GiB), torch, sized_bundle("small", KiB),
                       sized_bundle("zoo", 1, contents::Bundle::Kind::editable)};
  };
  std::vector<std::string> names;
  std::ranges::transform(plan_layers(bundles(), {"torch/m1000.py"}, 100), std::back_inserter(names), &LayerPlan::name);
  EXPECT_THAT(names, testing::ElementsAre("torch (binaries 1)", "torch (binaries 2)", "torch (data)", "pure", "torch",
                                          testing::StartsWith("small packages"), "edited files", "zoo (editable)"));
  for (std::size_t limit = 1; limit < 12; ++limit) {
    EXPECT_LE(plan_layers(bundles(), {"torch/m1000.py"}, limit).size(), limit);
  }
}

}  // namespace
}  // namespace cswbuild::imagebuild
