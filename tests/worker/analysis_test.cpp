#include "worker/loader/analysis.h"

#include <gtest/gtest.h>

#include <array>

namespace cswbuild::worker {
namespace {

using Counts = std::array<std::uint64_t, 3>;

Counts counts_of(const JobSize& size) { return {size.total_nodes, size.tasks_per_node, size.cpus_per_task}; }

std::vector<Measurement> scaling_loader() { return {{1, 1, 100}, {2, 1, 200}, {4, 1, 390}, {1, 2, 101}, {2, 2, 202}}; }

TEST(Analysis, GivesTheMeanAndTheSpreadOfWindows) {
  const Measurement measurement = with_rates({}, {90, 100, 110});
  EXPECT_DOUBLE_EQ(measurement.samples_per_second, 100);
  EXPECT_DOUBLE_EQ(measurement.spread, 10);
  EXPECT_EQ(with_rates({}, {5}).spread, 0);
}

TEST(Analysis, FillsTheNodesForALoaderThatScales) {
  const Analysis analysis = analyze(scaling_loader(), 3, std::nullopt);
  EXPECT_EQ(counts_of(analysis.recommended), (Counts{3, 4, 1}));
  EXPECT_DOUBLE_EQ(analysis.estimate.samples_per_second, 1170);
  EXPECT_FALSE(analysis.levels_off);
}

TEST(Analysis, SpendsNoCpusOnNoise) {
  const Analysis analysis = analyze({{1, 1, 100}, {2, 1, 104}, {4, 1, 98}, {1, 2, 107}}, 1, std::nullopt);
  EXPECT_EQ(counts_of(analysis.recommended), (Counts{1, 1, 1}));
  EXPECT_TRUE(analysis.levels_off);
}

TEST(Analysis, GivesCpusToALoaderWithThreads) {
  EXPECT_EQ(counts_of(analyze({{1, 1, 100}, {2, 1, 120}, {1, 2, 190}}, 1, std::nullopt).recommended),
            (Counts{1, 1, 2}));
}

TEST(Analysis, RaisesNumWorkersBeforeItAsksTheClusterForMoreWorkers) {
  const auto measured = [](std::uint64_t tasks, std::uint64_t cpus, double rate) {
    return Measurement{tasks, cpus, rate, 0, 0, 0, cpus > 1 ? cpus : 0, {}, true};
  };
  const JobSize size = analyze({measured(1, 1, 100), measured(2, 1, 200), measured(1, 2, 190)}, 3, {}).recommended;
  EXPECT_EQ(size.workers_per_csx(), 3);
  EXPECT_EQ(size.num_workers, 2);
}

TEST(Analysis, FindsTheLeastThatReachesATarget) {
  EXPECT_EQ(counts_of(analyze(scaling_loader(), 3, 100).recommended), (Counts{1, 1, 1}));
  EXPECT_EQ(counts_of(analyze(scaling_loader(), 3, 150).recommended), (Counts{1, 2, 1}));
  EXPECT_EQ(counts_of(analyze(scaling_loader(), 3, 550).recommended), (Counts{3, 2, 1}));
  EXPECT_TRUE(analyze(scaling_loader(), 3, 1170).meets_target);
}

TEST(Analysis, SaysWhenNothingReachesATarget) {
  const Analysis analysis = analyze(scaling_loader(), 3, 1171);
  EXPECT_FALSE(analysis.meets_target);
  EXPECT_EQ(counts_of(analysis.recommended), (Counts{3, 4, 1}));
  EXPECT_FALSE(analyze({{1, 1, 0}}, 3, 1).meets_target);
}

}  // namespace
}  // namespace cswbuild::worker
