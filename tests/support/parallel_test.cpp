#include "support/threads/parallel.h"

#include <gtest/gtest.h>

#include <deque>
#include <mutex>
#include <set>
#include <thread>

#include "support/error.h"
#include "support/threads/latency.h"

namespace cswbuild {
namespace {

TEST(Piece, ManyAreMadeByNoMoreThreadsThanTheLoopHas) {
  std::mutex mutex;
  std::set<pid_t> threads;
  parallel_for(5, 3, [&](std::size_t task) {
    std::deque<Piece> pieces;
    for (std::size_t i = 0; i < 200; ++i) {
      pieces.emplace_back([&, i] {
        const std::scoped_lock lock(mutex);
        threads.insert(::gettid());
        return std::to_string(task * 1000 + i);
      });
    }
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      EXPECT_EQ(pieces[i].take(), std::to_string(task * 1000 + i));
    }
  });
  EXPECT_LE(threads.size(), 3);
}

TEST(Piece, ItsErrorReachesItsOwnerWithOrWithoutALoop) {
  const auto fail = [](std::size_t) {
    Piece failing([]() -> std::string { throw Error::malformed("no"); });
    const Piece dropped([] { return std::string(); });
    failing.take();
  };
  EXPECT_THROW(parallel_for(4, 2, fail), Error);
  EXPECT_THROW(fail(0), Error);
}

TEST(Latency, ThreadsFollowItWithinPoliteBounds) {
  using namespace std::chrono_literals;
  EXPECT_EQ(threads_for_latency(4, 2us), 4);
  EXPECT_EQ(threads_for_latency(4, 120us), 12);
  EXPECT_EQ(threads_for_latency(4, 1s), 32);
  EXPECT_EQ(threads_for_latency(1, 1s), 1);
  EXPECT_EQ(threads_for_latency(64, 1ms), 64);
}

}  // namespace
}  // namespace cswbuild
