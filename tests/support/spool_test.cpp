#include "support/cache/spool.h"

#include <sys/resource.h>

#include "scratch.h"
#include "support/cache/memo.h"
#include "support/sha256.h"

namespace cswbuild {
namespace {

std::string through(Spool& spool, const std::string& bytes, bool is_good = true) {
  return read_all(*spool.record(Fingerprint::of(bytes), open_bytes(bytes), [=] { return is_good; }), MiB, "");
}

TEST(Spool, HoldsWhatFitsAndWasReadToTheEnd) {
  const Scratch scratch;
  Spool spool(scratch.path(), 16);
  read_some(*spool.record(Fingerprint::of("half"), open_bytes("half"), [] { return true; }), 2);
  EXPECT_EQ(through(spool, "bad", false), "bad");
  for (const std::string bytes : {"first", "far too long", "", "last"}) {
    EXPECT_EQ(through(spool, bytes), bytes);
  }
  for (const std::string bytes : {"first", "", "last"}) {
    EXPECT_EQ(read_all(*spool.open(Fingerprint::of(bytes)), MiB, ""), bytes);
  }
  for (const std::string bytes : {"half", "bad", "far too long"}) {
    EXPECT_EQ(spool.open(Fingerprint::of(bytes)), nullptr);
  }
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST(Spool, HoldsNothingWhereItCannotWrite) {
  Spool spool("/no/such/folder", MiB);
  EXPECT_EQ(through(spool, "bytes"), "bytes");
  EXPECT_EQ(spool.open(Fingerprint::of("bytes")), nullptr);
}

TEST(Spool, StopsAfterAFailedWrite) {
  const Scratch scratch;
  Spool spool(scratch.path(), MiB);
  through(spool, "early");
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{.rlim_cur = 8, .rlim_max = usual.rlim_max};
  ::setrlimit(RLIMIT_FSIZE, &tight);
  const std::string passed_on = through(spool, "cut short");
  ::setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(passed_on, "cut short");
  EXPECT_EQ(through(spool, "late"), "late");
  EXPECT_EQ(spool.open(Fingerprint::of("late")), nullptr);
  EXPECT_EQ(read_all(*spool.open(Fingerprint::of("early")), MiB, ""), "early");
}

TEST(Spool, GivesAMemoTheBytesThatItHashed) {
  Scratch scratch;
  scratch.write("early", "old");
  scratch.write("late", "old");
  const Entry early = Entry::on_disk(scratch / "early").value_or(Entry());
  const Entry late = Entry::on_disk(scratch / "late").value_or(Entry());
  Memo memo;
  memo.spool_files();
  EXPECT_EQ(memo.sha256_of(early), sha256("old"));
  scratch.write("early", "newer");
  scratch.write("late", "newer");
  EXPECT_EQ(read_all(*memo.open_hashing(early), MiB, ""), "old");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_EQ(error_of([&] { skip_to_end(*memo.open(late)); }).code(), Code::file_changed);
  }
}

}  // namespace
}  // namespace cswbuild
