#include <gmock/gmock.h>

#include <random>

#include "worker/rehearsal/least.h"
#include "worker/rehearsal/network.h"
#include "worker/rehearsal/observation.h"

namespace cswbuild::worker {
namespace {

TEST(LeastThatServes, FindsJustWhatIsNeededInFewTrials) {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c, cert-msc51-cpp)
  for (int round = 0; round < 200; ++round) {
    Uses all(1 + (random() % 100));
    for (std::size_t i = 0; i < all.size(); ++i) {
      all[i].name = std::to_string(i);
    }
    std::set<std::string> needed;
    for (auto count = 1 + (random() % 3); count > 0; --count) {
      needed.insert(all[random() % all.size()].name);
    }
    const auto names_of = [](const Uses& uses) {
      std::set<std::string> names;
      std::ranges::transform(uses, std::inserter(names, names.end()), &Use::name);
      return names;
    };
    std::size_t trials = 0;
    const Uses least = least_that_serves(all, [&](const Uses& given) {
      ++trials;
      return std::ranges::includes(names_of(given), needed);
    });
    EXPECT_EQ(names_of(least), needed);
    EXPECT_LE(trials, 14 * needed.size());
  }
}

TEST(Reach, OnlyAHostOutsideTheSiteIsOnTheInternet) {
  for (const char* host :
       {"10.1.2.3", "172.31.0.1", "192.168.0.9", "fd00::1", "store", "s3.lab.internal", "Data.Example.Org."}) {
    EXPECT_EQ(reach_of(host, {"example.org"}), Reach::site) << host;
  }
  for (const char* host :
       {"172.32.0.1", "192.0.2.1", "2001:db8::1", "hub.example", "notexample.org", "internal.example"}) {
    EXPECT_EQ(reach_of(host, {"example.org"}), Reach::internet) << host;
  }
  EXPECT_EQ(reach_of("127.0.0.1:6379", {}), Reach::user_node);
  EXPECT_EQ(reach_of("/run/db.sock", {}), Reach::user_node);
}

TEST(HubFolder, IsThatOfOneModel) {
  EXPECT_EQ(hub_folder_of("/hf/hub/models--org--one/blobs/1"), "/hf/hub/models--org--one");
  EXPECT_EQ(hub_folder_of("/hf/hub/datasets--two"), "/hf/hub/datasets--two");
  EXPECT_EQ(hub_folder_of("/hf/hub/.locks/models--org--one/1.lock"), std::nullopt);
  EXPECT_EQ(hub_folder_of("/hf/hub"), std::nullopt);
}

}  // namespace
}  // namespace cswbuild::worker
