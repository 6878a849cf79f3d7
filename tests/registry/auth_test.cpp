#include "registry/remote/auth.h"

#include "scratch.h"
#include "scripted_transport.h"

namespace cswbuild::registry {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Auth : testing::Test {
  ScriptedTransport server;
  std::optional<Login> login = Login{.credentials = {"me", "pw"}, .source = "the login"};
  Transport transport = with_auth(
      server.transport(), {Url::parse("https://r.example/v2/"), "repository:a:pull,push", [this] { return login; }});
  ScriptedTransport::Answer basic{401, {{"WWW-Authenticate", "Basic realm=r"}}};
  ScriptedTransport::Answer bearer{
      401, {{"Www-Authenticate", R"(Bearer realm="https://t.example/",service=r,scope="repository:a:pull")"}}};

  int get(const char* url = "https://r.example/v2/") const { return transport({.url = Url::parse(url)}).status; }
};

TEST_F(Auth, BasicIsRememberedForTheRegistryAlone) {
  server.answers = {basic, {200}, {200}, basic};
  get();
  get();
  EXPECT_EQ(get("https://storage.example/"), 401);
  EXPECT_THAT(server.authorizations, ElementsAre("", "Basic bWU6cHc=", "Basic bWU6cHc=", ""));
}

TEST_F(Auth, AnExpiredTokenIsReplaced) {
  server.answers = {bearer, {200, {}, R"({"token":"1"})"}, {200}, bearer, {200, {}, R"({"access_token":"2"})"}, {200}};
  get();
  EXPECT_EQ(get(), 200);
  EXPECT_EQ(percent_decode(server.requests[1]), "GET https://t.example/?service=r&scope=repository:a:pull,push");
  EXPECT_THAT(server.authorizations,
              ElementsAre("", "Basic bWU6cHc=", "Bearer 1", "Bearer 1", "Basic bWU6cHc=", "Bearer 2"));
}

TEST_F(Auth, AMountMayPullFromItsSource) {
  server.answers = {bearer, {200, {}, R"({"token":"1"})"}, {200}, {200, {}, R"({"token":"2"})"}, {201}};
  get();
  get("https://r.example/v2/a/blobs/uploads/?mount=x&from=os%2Fbase");
  EXPECT_THAT(percent_decode(server.requests[3]),
              HasSubstr("scope=repository:a:pull,push&scope=repository:os/base:pull"));
  EXPECT_EQ(server.authorizations[4], "Bearer 2");
}

TEST_F(Auth, AnIdentityTokenIsPosted) {
  login = Login{.identity_token = "a&b"};
  server.answers = {bearer, {200, {}, R"({"access_token":"1"})"}, {200}};
  get();
  EXPECT_EQ(server.requests[1], "POST https://t.example/");
  EXPECT_THAT(server.bodies[1], HasSubstr("&refresh_token=a%26b&"));
}

TEST_F(Auth, ARefusedLoginIsTriedOnce) {
  server.answers = {basic, basic};
  const auto error = error_of([&] { get(); });
  EXPECT_EQ(error.code(), Code::unauthorized);
  EXPECT_THAT(error.what(), HasSubstr("`r.example` refused the login"));
}

TEST_F(Auth, AMissingLoginSaysHowToGetOne) {
  login.reset();
  server.answers = {basic};
  EXPECT_THAT(error_of([&] { get(); }).hint(), HasSubstr("podman login r.example"));
}

TEST_F(Auth, APasswordNeverLeavesTlsForTheTokenServer) {
  server.answers = {{401, {{"WWW-Authenticate", R"(Bearer realm="http://t.example/")"}}}};
  EXPECT_THAT(error_of([&] { get(); }).what(), HasSubstr("not an `https` address"));
}

}  // namespace
}  // namespace cswbuild::registry
