#include "support/http/retry.h"

#include "scratch.h"
#include "scripted_transport.h"

namespace cswbuild {
namespace {

struct Retry : testing::Test {
  ScriptedTransport server;
  std::vector<long> pauses;
  RetryPolicy policy{.sleep = [this](auto pause) { pauses.push_back(pause.count()); }};

  int status() { return with_retries(server.transport(), policy)({.url = Url::parse("https://a.example/")}).status; }
};

TEST_F(Retry, BacksOffUntilTheAnswerIsFinal) {
  server.answers = {{0}, {503}, {404}};
  EXPECT_EQ(status(), 404);
  EXPECT_THAT(pauses, testing::ElementsAre(250, 750));
}

TEST_F(Retry, HonoursRetryAfterWithinItsBound) {
  server.answers = {{429, {{"retry-after", "2"}}},
                    {429, {{"Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT"}}},
                    {429, {{"Retry-After", "soon"}}},
                    {429}};
  EXPECT_EQ(status(), 429);
  EXPECT_THAT(pauses, testing::ElementsAre(2000, 30000, 2250));
}

TEST_F(Retry, GivesUpWhenItIsLate) {
  policy.give_up_after = {};
  server.answers = {{0}};
  EXPECT_EQ(error_of([&] { status(); }).code(), Code::network);
  EXPECT_THAT(pauses, testing::IsEmpty());
}

TEST_F(Retry, PassesOtherErrorsOnAtOnce) {
  const Transport broken = [](const HttpRequest&) -> HttpResponse {
    throw Error(Failure::unfinished, "bad", "", Code::tls);
  };
  EXPECT_EQ(error_of([&] { with_retries(broken, policy)({}); }).code(), Code::tls);
  EXPECT_THAT(pauses, testing::IsEmpty());
}

}  // namespace
}  // namespace cswbuild
