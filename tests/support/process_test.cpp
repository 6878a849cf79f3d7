#include "support/process.h"

#include <atomic>
#include <csignal>
#include <latch>

#include "scratch.h"
#include "support/threads/parallel.h"

namespace cswbuild {
namespace {

using testing::HasSubstr;

TEST(Process, GivesStatusAndBothStreams) {
  const auto result = run({"sh", "-c", "printf %s \"$0\"; echo oops >&2; exit 3", "a b; $HOME"});
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.output, "a b; $HOME");
  EXPECT_EQ(result.errors, "oops\n");
  EXPECT_EQ(run({"sh", "-c", "kill -KILL $$"}).status, 128 + SIGKILL);
}

TEST(Process, MoreInputThanAPipeHoldsNeitherBlocksNorKillsUs) {
  const std::string input(4 * MiB, 'x');
  EXPECT_EQ(run({"cat"}, input).output.size(), input.size());
  EXPECT_EQ(run({"true"}, input).status, 0);
}

TEST(Process, Converses) {
  Process process({"cat"}, std::chrono::seconds(60));
  process.send("one two");
  EXPECT_EQ(process.receive(3), "one");
  EXPECT_EQ(process.finish().output, " two");
}

TEST(Process, FailuresNameTheProgramAndTheCause) {
  EXPECT_THAT(error_of([] { run({"/no/such/program"}); }).what(), HasSubstr("`/no/such/program`"));
  EXPECT_EQ(error_of([] { run({"sleep", "600"}, {}, std::chrono::seconds(0)); }).code(), Code::timeout);
  Process process({"sh", "-c", "echo oops >&2; exit 4"}, std::chrono::seconds(60));
  EXPECT_THAT(error_of([&] { process.receive(1); }).what(), HasSubstr("status 4: oops"));
}

TEST(Process, FindsOnlyExecutableFiles) {
  Scratch scratch;
  scratch.write("a/tool", "");
  scratch.write("b/tool/inside", "");
  fs::permissions(scratch.write("c/tool", ""), fs::perms(0755));
  const std::string root = scratch.path();
  const ScopedVariable path("PATH", root + "/a:" + root + "/b:" + root + "/c");
  EXPECT_EQ(find_program("tool"), scratch / "c/tool");
  EXPECT_FALSE(find_program("other"));
}

TEST(Parallel, RunsEachTaskOnce) {
  for (const unsigned threads : {0U, 1U, 8U}) {
    std::vector<std::atomic<int>> calls(500);
    parallel_for(calls.size(), threads, [&](std::size_t i) { ++calls[i]; });
    EXPECT_EQ(std::count(calls.begin(), calls.end(), 1), std::ssize(calls));
  }
}

TEST(Parallel, RunsTasksSideBySide) {
  std::latch all_started(3);
  parallel_for(3, 3, [&](std::size_t) { all_started.arrive_and_wait(); });
  EXPECT_TRUE(all_started.try_wait());
}

TEST(Parallel, StopsAtAFailureAndThrowsItAgain) {
  int started = 0;
  const auto fail_the_third = [&](std::size_t i) {
    ++started;
    if (i == 2) {
      throw Error::malformed("third");
    }
  };
  EXPECT_STREQ(error_of([&] { parallel_for(100, 1, fail_the_third); }).what(), "third");
  EXPECT_EQ(started, 3);
  EXPECT_THROW(parallel_for(100, 4, [](std::size_t) { throw Error::malformed("all"); }), Error);
}

}  // namespace
}  // namespace cswbuild
