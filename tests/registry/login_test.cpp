#include "registry/remote/login.h"

#include "scratch.h"
#include "support/held.h"

namespace cswbuild::registry {
namespace {

struct FindLogin : testing::Test {
  Scratch home;
  ScopedVariable explicit_file{"REGISTRY_AUTH_FILE", std::nullopt};
  ScopedVariable runtime{"XDG_RUNTIME_DIR", home / "run"};
  ScopedVariable config{"XDG_CONFIG_HOME", home / "config"};
  ScopedVariable docker{"DOCKER_CONFIG", home / "docker"};

  static std::optional<Login> find(const char* name = "r.example/team/worker") {
    return find_login(Location::parse(name));
  }
};

TEST_F(FindLogin, SplitsAtTheFirstColonAndTakesUrlsAsKeys) {
  EXPECT_FALSE(find());
  home.write("docker/config.json", R"({"auths":{"https://r.example/v1/":{"auth":"bWU6YTpi"}}})");
  EXPECT_EQ(held(find()).credentials, (Credentials{"me", "a:b"}));
  EXPECT_FALSE(find("r.example:5000/team/worker"));
}

TEST_F(FindLogin, PodmanComesFirstAndTheLongestNamespaceWins) {
  home.write("docker/config.json", R"({"auths":{"r.example":{"identitytoken":"docker"}}})");
  home.write("run/containers/auth.json", R"({"auths":{"r.example":{},"r.example/team":{"identitytoken":"team"}}})");
  EXPECT_EQ(held(find()).identity_token, "team");
  EXPECT_EQ(held(find("r.example/teammate")).identity_token, "docker");
  const ScopedVariable only("REGISTRY_AUTH_FILE", home / "absent.json");
  EXPECT_FALSE(find());
}

TEST_F(FindLogin, AsksACredentialHelper) {
  fs::permissions(home.write("docker-credential-site", R"(#!/bin/sh
read -r host
[ "$host" = r.example ] || { echo credentials not found in native keychain; exit 1; }
echo '{"Username":"<token>","Secret":"refresh"}'
)"),
                  fs::perms::owner_all);
  home.write("docker/config.json", R"({"credsStore":"site"})");
  const ScopedVariable path("PATH", home.path());
  EXPECT_EQ(held(find()).identity_token, "refresh");
  EXPECT_FALSE(find("other.example/a"));
}

TEST_F(FindLogin, ADamagedFileIsNamedButNotQuoted) {
  home.write("docker/config.json", R"({"auths":{"r.example":{"auth":"secret)");
  const std::string message = error_of([] { find(); }).what();
  EXPECT_TRUE(contains(message, "config.json"));
  EXPECT_FALSE(contains(message, "secret"));
}

}  // namespace
}  // namespace cswbuild::registry
