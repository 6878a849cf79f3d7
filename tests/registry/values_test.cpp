#include <random>

#include "registry/location.h"
#include "registry/remote/challenge.h"
#include "scratch.h"
#include "support/text/json.h"

namespace cswbuild::registry {
namespace {

using testing::HasSubstr;

TEST(Location, ReadsEveryPart) {
  const auto digest = Digest::of("");
  const auto location = Location::parse("docker://Registry.example:5000/team/a__b--c:V1.0@" + digest.text());
  EXPECT_EQ(location.host, "registry.example:5000");
  EXPECT_EQ(location.repository, "team/a__b--c");
  EXPECT_EQ(location.tag, "V1.0");
  EXPECT_EQ(location.digest, digest);
  EXPECT_EQ(Location::parse("[::1]:5000/a").host, "[::1]:5000");
  EXPECT_EQ(Location::parse("oci:/home/a@b/my images:v1").path, "/home/a@b/my images");
}

TEST(Location, SaysWhichPartIsWrong) {
  const std::pair<const char*, const char*> cases[] = {{"python:3.11", "needs both"},
                                                       {"team/worker", "names no registry"},
                                                       {"a.example/Team", "lower case"},
                                                       {"a.example:0/b", "not a port"},
                                                       {"a.example/b/../c", "joined by"},
                                                       {"a.example/b/", "joined by"},
                                                       {"a.example/b:-x", "valid tag"},
                                                       {"a.example/b@sha256:12", "64 lower"},
                                                       {"https://a.example/b", "`https://`"},
                                                       {"a?.example/b", "not a host"},
                                                       {"oci:", "no folder"},
                                                       {"me:pw@a.example/b", "`***@a.example/b`"}};
  for (const auto& example : cases) {
    const auto error = error_of([&] { Location::parse(example.first); });
    EXPECT_THAT(error.what(), HasSubstr(example.second));
    EXPECT_EQ(error.failure(), Failure::usage);
  }
}

TEST(Location, WhatParsesSurvivesItsText) {
  const std::vector<std::string> pieces = {"a.b", "c", "/", "/d", ":", ":1", "@", "-", "oci:", "[", "]", "\n"};
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text;
    for (auto count = random() % 6; count > 0; --count) {
      text += pieces[random() % pieces.size()];
    }
    try {
      ASSERT_EQ(Location::parse(text).text(), text);
      ++accepted;
    } catch (const Error& error) {
      ASSERT_EQ(error.failure(), Failure::usage);
    }
  }
  EXPECT_GT(accepted, 50);
}

TEST(Challenge, QuotedValuesMayHoldCommas) {
  const auto all = parse_challenges(R"(Basic realm=x, BEARER Realm = "a\"b",scope="repository:a:pull,push")");
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all[0].parameter("realm"), "x");
  EXPECT_EQ(all[1].scheme, "bearer");
  EXPECT_EQ(all[1].parameter("realm"), "a\"b");
  EXPECT_EQ(all[1].parameter("scope"), "repository:a:pull,push");
}

TEST(Challenge, AnyTextEnds) {
  constexpr std::string_view alphabet = "a=,\"\\ \t\r";
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string text(random() % 12, ' ');
    for (auto& c : text) {
      c = alphabet[random() % alphabet.size()];
    }
    ASSERT_LE(parse_challenges(text).size(), text.size());
  }
}

TEST(Verified, RefusesOtherBytes) {
  const Descriptor expected{.digest = Digest::of("abc"), .size = 3};
  const auto read = [&](const char* bytes) { return read_all(*verified(open_bytes(bytes), expected, "x"), 9, "it"); };
  EXPECT_EQ(read("abc"), "abc");
  for (const auto* bytes : {"ab", "abd", "abcd"}) {
    EXPECT_EQ(error_of([&] { read(bytes); }).code(), Code::digest_mismatch);
  }
}

TEST(Manifest, IsWrittenWithOciTypesThroughout) {
  const Manifest docker{.config = {"application/vnd.docker.container.image.v1+json", Digest::of("{}"), 2},
                        .layers = {{"application/vnd.docker.image.rootfs.diff.tar.gzip", Digest::of("a"), 5 * GiB}}};
  const auto raw = docker.serialise();
  EXPECT_FALSE(contains(raw.bytes, "docker"));
  EXPECT_EQ(RawManifest::of(raw.bytes).media_type, media_type::manifest);
  EXPECT_EQ(Manifest::parse(raw).layers.at(0).size, 5 * GiB);
  EXPECT_EQ(Manifest::parse(raw).serialise().bytes, raw.bytes);
  EXPECT_THROW(Manifest::parse({.bytes = replace_all(raw.bytes, "\"size\":2", "\"size\":-2")}), Error);
}

TEST(ImageConfig, KeepsUnknownFieldsAndCompletesTheHistory) {
  auto config = ImageConfig::parse(R"({"os":"linux","architecture":"amd64","history":null,
      "config":{"Env":["A=1"],"Cmd":null,"Healthcheck":{"Retries":3}},
      "rootfs":{"diff_ids":[")" + Digest::of("base").text() +
                                   "\"]}}");
  config.add_layer(Digest::of("new"), "tqdm", 946684800);
  const auto json = Json::parse(config.serialise());
  EXPECT_EQ(json.at("config").dump(), R"({"Env":["A=1"],"Healthcheck":{"Retries":3}})");
  EXPECT_EQ(json.at("created").get<std::string>(), "2000-01-01T00:00:00Z");
  EXPECT_EQ(json.at("history").size(), 2);
  EXPECT_EQ(json.at("rootfs").at("diff_ids").size(), 2);
  EXPECT_EQ(ImageConfig::parse(config.serialise()).serialise(), config.serialise());
}

}  // namespace
}  // namespace cswbuild::registry
