#include "history/pruning.h"

#include <fmt/core.h>
#include <unistd.h>

#include "history/claims.h"
#include "scratch.h"
#include "support/threads/parallel.h"

namespace cswbuild::history {
namespace {

using std::chrono::days;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Each image in it takes one byte.
class PlaceInMemory final : public Place {
 public:
  std::vector<StoredImage> list(Tags /*tags*/, Memo& /*memo*/, Progress& /*progress*/) override {
    std::vector<StoredImage> all;
    std::ranges::transform(images, std::back_inserter(all), [](const auto& each) { return each.second; });
    return all;
  }
  [[nodiscard]] std::optional<bool> is_users(const Location& /*image*/) const override { return std::nullopt; }
  std::uint64_t bytes_only_in(const std::set<Location>& some) override { return some.size(); }
  bool has_claim(const Location& image, const std::string& claimant) override {
    return images.at(image).claimants.contains(claimant);
  }
  void add_claim(const Location& image, const std::string& claimant) override {
    images.at(image).claimants.insert(claimant);
  }
  std::optional<std::set<std::string>> await_claimants(const Location& image) override {
    return images.at(image).claimants;
  }
  void with_lock(const std::function<void(Deadline)>& action) override { action(Deadline::max()); }
  void release(std::vector<Release>& releases, Deadline /*deadline*/, Progress& /*progress*/) override {
    for (Release& each : releases) {
      std::erase_if(images.at(each.image).claimants, [&](const auto& name) { return each.claimants.contains(name); });
      if (each.removes_image) {
        images.erase(each.image);
      }
      each.is_done = true;
    }
  }

  std::map<Location, StoredImage> images;
};

/// This user built and claimed three images: 1, 10 and 40 days ago.
class Pruning : public testing::Test {
 protected:
  Pruning() {
    for (const int age : {1, 10, 40}) {
      const ImageInfo info{.image = image(age), .place = repository, .built = now() - days(age), .venv = "/venv"};
      history.note_info(info);
      history.note_use(info.image, now() - days(age));
      place.images[info.image] = {.info = info, .claimants = {own_claimant(history)}};
    }
  }

  [[nodiscard]] Location image(int age) const {
    return image_in(repository, registry::Digest::of(std::to_string(age)));
  }

  /// The ages of the images that are left.
  std::vector<int> prune_by(const Rules& rules, bool is_dry_run = false) {
    Memo memo;
    Progress progress;
    pruned = {};
    const UseSources uses{settings, [&](const auto& /*clusters*/) { return queue; }};
    prune(place, {history, rules, uses, is_dry_run, memo, progress}, pruned);
    std::vector<int> left{1, 10, 40};
    std::erase_if(left, [&](int age) { return !place.images.contains(image(age)); });
    return left;
  }

  Scratch scratch;
  History history{scratch / "history"};
  Location repository = Location::parse("registry.example/team/worker");
  PlaceInMemory place;
  Queue queue;
  std::vector<NamingSetting> settings;
  Pruned pruned;
};

TEST_F(Pruning, AnImageGoesOnlyIfItMeetsEveryRule) {
  EXPECT_THAT(prune_by({}), ElementsAre(1, 10, 40));
  EXPECT_THAT(prune_by({.older_than = days(5), .keep = 3}), ElementsAre(1, 10, 40));
  EXPECT_THAT(prune_by({.keep = 0, .venv = "/another"}), ElementsAre(1, 10, 40));
  EXPECT_THAT(prune_by({.older_than = days(30), .keep = 1}), ElementsAre(1, 10));
  EXPECT_THAT(prune_by({.keep = 1}), ElementsAre(1));
  EXPECT_EQ(history.records().size(), 1);
}

TEST_F(Pruning, ADryRunOnlyTells) {
  EXPECT_THAT(prune_by({.keep = 1}, true), ElementsAre(1, 10, 40));
  EXPECT_EQ(pruned.removed.size(), 2);
  EXPECT_EQ(pruned.freed_bytes, 2);
  EXPECT_EQ(history.records().size(), 3);
}

TEST_F(Pruning, AnothersClaimKeepsAnImageUntilThatUserHasLeft) {
  place.add_claim(image(40), "alice-3fa9c2d1");
  EXPECT_THAT(prune_by({.keep = 1}), ElementsAre(1, 40));
  EXPECT_EQ(pruned.kept.at(0).reason, "`alice` still claims it");
  EXPECT_THAT(place.images.at(image(40)).claimants, ElementsAre("alice-3fa9c2d1"));
  EXPECT_THAT(prune_by({.departed_user = "alice"}), ElementsAre(1));
}

TEST_F(Pruning, ATagASettingAndAHoldEachKeepAnImage) {
  place.images.at(image(1)).kept_by = "the tag `june`";
  settings = {{"`base`", image(10).text()}};
  const Hold hold = take_hold(history, image(40), ::getpid());
  EXPECT_THAT(prune_by({.keep = 0}), ElementsAre(1, 10, 40));
  end_hold(hold);
  EXPECT_THAT(prune_by({.keep = 0}), ElementsAre(1, 10));
}

TEST_F(Pruning, AJobKeepsItsImageForTheGrace) {
  history.note_job(image(10), {.started = now() - days(10)});
  EXPECT_THAT(prune_by({.keep = 0}), ElementsAre(10));
  EXPECT_THAT(prune_by({.keep = 0, .grace = days(9)}), IsEmpty());
}

TEST_F(Pruning, AWaitingJobKeepsEveryImageUnlessItNamesItsOwn) {
  queue = {.failure = "no answer"};
  EXPECT_THAT(prune_by({.keep = 0}), ElementsAre(1, 10, 40));
  queue = {.jobs = {{.id = "7"}}};
  EXPECT_THAT(prune_by({.keep = 0}), ElementsAre(1, 10, 40));
  EXPECT_THAT(pruned.doubt, HasSubstr("Slurm job 7"));
  queue.jobs[0].comment = job_comment(image(40));
  EXPECT_THAT(prune_by({.keep = 0}), ElementsAre(40));
}

TEST_F(Pruning, JobsThatAreNotedAtOnceAreAllOnRecord) {
  const Time started = now();
  parallel_for(20, 4, [&](std::size_t i) { history.note_job(image(1), {started, fmt::format("/model{}", i)}); });
  EXPECT_EQ(history.record_of(image(1)).jobs.size(), 20);
}

}  // namespace
}  // namespace cswbuild::history
