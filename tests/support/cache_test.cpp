#include "support/cache/cache.h"

#include <set>

#include "scratch.h"
#include "support/cache/memo.h"
#include "support/held.h"
#include "support/sha256.h"

namespace cswbuild {
namespace {

auto is_one_finding(Code code) { return testing::ElementsAre(testing::Field(&Finding::code, code)); }

TEST(Fingerprint, FollowsThePathAndEachPartOfTheStatData) {
  const std::set<Fingerprint> all{
      Fingerprint::of_file("a", {}),
      Fingerprint::of_file("b", {}),
      Fingerprint::of_file("a", {.size = 1}),
      Fingerprint::of_file("a", {.inode = 1}),
      Fingerprint::of_file("a", {.mtime_ns = 1}),
      Fingerprint::of_file("a", {.ctime_ns = 1}),
  };
  EXPECT_EQ(all.size(), 6U);
  EXPECT_TRUE(all.contains(Fingerprint::of_file("a", {})));
}

TEST(Fingerprint, KeepsPartsApartAndInOrder) {
  EXPECT_NE(Fingerprint::of("a").with("bc"), Fingerprint::of("ab").with("c"));
  EXPECT_NE(Fingerprint::of("a").with("b"), Fingerprint::of("b").with("a"));
}

TEST(Fingerprint, DistrustsAFileForOneTickOfItsClock) {
  constexpr std::int64_t millisecond = 1'000'000;
  constexpr std::int64_t whole = 5000 * millisecond;
  EXPECT_FALSE(has_settled({.ctime_ns = whole + 1}, whole + 10 * millisecond));
  EXPECT_TRUE(has_settled({.ctime_ns = whole + 1}, whole + 30 * millisecond));
  EXPECT_FALSE(has_settled({.ctime_ns = whole}, whole + 2000 * millisecond));
  EXPECT_TRUE(has_settled({.ctime_ns = whole}, whole + 4000 * millisecond));
  EXPECT_FALSE(has_settled({.ctime_ns = whole + 1}, 0));
}

TEST(Cache, KeepsValuesPrivatelyBetweenRuns) {
  const Scratch scratch;
  Cache(scratch / "cache").put("things-v1", "a", "value");
  Cache cache(scratch / "cache");
  EXPECT_EQ(cache.get("things-v1", "a"), "value");
  EXPECT_FALSE(cache.get("things-v1", "b"));
  EXPECT_TRUE(cache.take_findings().empty());
  EXPECT_EQ(held(stat_path(cache.root())).mode, 0700U);
}

TEST(Cache, AnyDamageHealsWithOneWarning) {
  Scratch scratch;
  Cache cache(scratch.path());
  cache.put("things-v1", "a", "value");
  const std::string whole = read_file(scratch / "things-v1/a", KiB);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    for (const std::string& damaged : {whole.substr(0, i), std::string(whole).replace(i, 1, "!")}) {
      const fs::path path = scratch.write("things-v1/a", damaged);
      EXPECT_FALSE(cache.get("things-v1", "a"));
      EXPECT_FALSE(fs::exists(path));
    }
  }
  scratch.write("things-v1/misplaced", whole);
  EXPECT_FALSE(cache.get("things-v1", "misplaced"));
  EXPECT_THAT(cache.take_findings(), is_one_finding(Code::cache_damaged));
  EXPECT_TRUE(cache.take_findings().empty());
}

TEST(Cache, AnUnusableRootGivesWayToATemporaryOne) {
  Scratch scratch;
  Cache cache(scratch.write("file", "") / "cache");
  cache.put("things-v1", "a", "value");
  EXPECT_EQ(cache.get("things-v1", "a"), "value");
  EXPECT_THAT(cache.take_findings(), is_one_finding(Code::cache_unusable));
}

TEST(Cache, AFailedWriteIsOnlyAWarning) {
  Scratch scratch;
  scratch.write("things-v1", "");
  Cache cache(scratch.path());
  cache.put("things-v1", "a", "value");
  EXPECT_THAT(cache.take_findings(), is_one_finding(Code::cache_unusable));
}

TEST(Memo, ComputesEachValueOnceOverManyRuns) {
  Cache cache(std::nullopt);
  int computed = 0;
  for (const int known : {10, 30, 30}) {
    Memo memo(cache, "venv");
    for (int i = 0; i < known; ++i) {
      const std::string value(i, 'x');
      EXPECT_EQ(memo.get<std::string>("echo", Fingerprint::of(value), [&] { return ++computed, std::string(value); }),
                value);
    }
    memo.save();
    EXPECT_EQ(computed, known);
  }
  EXPECT_EQ(Memo(cache, "another venv").get<std::string>("echo", Fingerprint::of("x"), [] { return "anew"; }), "anew");
}

TEST(Memo, WritesNothingWhenItLearntNothing) {
  Cache cache(std::nullopt);
  Memo(cache, "venv").save();
  EXPECT_TRUE(fs::is_empty(cache.root()));
}

TEST(Memo, LearnsAHashOnlyFromAWholeRead) {
  const TemporaryDirectory folder;
  write_file(folder.path() / "a", "content");
  const Entry entry = held(Entry::on_disk(folder.path() / "a"));
  Memo memo;
  read_some(*memo.open_hashing(entry), 3);
  EXPECT_FALSE(memo.knows_sha256_of(entry));
  read_all(*memo.open_hashing(entry), KiB, "it");
  EXPECT_EQ(memo.text_of(entry, KiB), "content");

  fs::remove(entry.host_path());
  EXPECT_EQ(memo.sha256_of(entry), sha256("content"));
  EXPECT_EQ(memo.text_of(entry, KiB), "content");
}

}  // namespace
}  // namespace cswbuild
