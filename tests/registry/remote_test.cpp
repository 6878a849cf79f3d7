#include "registry/remote/remote_store.h"
#include "scratch.h"
#include "scripted_registry.h"

namespace cswbuild::registry {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

struct Remote : ScriptedRegistry {
  Blob blob{{.digest = Digest::of("abc"), .size = 3}, bytes_opener("abc")};
  RawManifest manifest = RawManifest::of(R"({"schemaVersion":2})");

  static ScriptedTransport::Answer session(const std::string& location) { return {202, {{"Location", location}}}; }
};

TEST_F(Remote, AFailedUploadStartsAgainInANewSession) {
  server.answers = {session("/1"), {0}, session("/2"), {404}, session("/3?_state=x"), {201}};
  EXPECT_EQ(store->put_blob(blob), Transfer::uploaded);
  EXPECT_EQ(server.requests.back(), "PUT https://r.example/3?_state=x&digest=sha256%3A" + blob.descriptor.digest.hex());
  EXPECT_THAT(server.bodies, ElementsAre("", "abc", "", "abc", "", "abc"));
}

TEST_F(Remote, AMountedBlobIsNeverOpened) {
  blob.home = Location::parse("r.example/base");
  server.answers = {{201}};
  EXPECT_EQ(store->put_blob(blob), Transfer::mounted);
  EXPECT_THAT(server.requests, ElementsAre(HasSubstr("&from=base")));
  EXPECT_THAT(server.bodies, ElementsAre(""));
}

TEST_F(Remote, AMountThatFailsBecomesAnUpload) {
  blob.home = Location::parse("r.example/base");
  server.answers = {session("/1"), {201}, {403}, session("/2"), {201}};
  EXPECT_EQ(store->put_blob(blob), Transfer::uploaded);
  EXPECT_EQ(store->put_blob(blob), Transfer::uploaded);
  EXPECT_EQ(server.requests.at(3), "POST https://r.example/v2/a/blobs/uploads/");
}

TEST_F(Remote, AnUploadStaysEncrypted) {
  server.answers = {session("http://r.example/1")};
  EXPECT_EQ(error_of([&] { store->put_blob(blob); }).code(), Code::tls);
}

TEST_F(Remote, OnlyATagThatMovesIsPut) {
  server.answers = {{200, {{"Docker-Content-Digest", manifest.digest().text()}}},
                    {200, {{"Docker-Content-Digest", Digest::of("old").text()}}},
                    {201}};
  store->put_manifest(manifest, {"same", "moved"}, {});
  EXPECT_THAT(server.requests,
              ElementsAre(StartsWith("HEAD"), StartsWith("HEAD"), "PUT https://r.example/v2/a/manifests/moved"));
}

TEST_F(Remote, ARefusalCarriesTheRegistrysWords) {
  server.answers = {{404}, {400, {}, R"({"errors":[{"code":"TAG_INVALID","message":"tag is\nimmutable"}]})"}, {404}};
  const auto error = error_of([&] { store->put_manifest(manifest, {"v1"}, {}); });
  EXPECT_THAT(error.what(), HasSubstr("status 400 (TAG_INVALID: tag is immutable)"));
  EXPECT_THAT(error.hint(), HasSubstr("--tag"));
}

TEST_F(Remote, TheDerivedTagGoesFirst) {
  server.answers = {{404}, {201}, {404}, {201}};
  store->put_manifest(manifest, {"v1", derived_tag(manifest.digest())}, {});
  EXPECT_THAT(server.requests.at(1), HasSubstr("/manifests/csw-"));
}

TEST_F(Remote, ADownloadGoesOnByRangeOrFromTheStart) {
  server.answers = {{200, {}, "a"}, {206, {{"Content-Range", "bytes 1-2/3"}}, "b"}, {416}, {200, {}, "abc"}};
  EXPECT_EQ(read_all(*store->open_blob(blob.descriptor), 9, "it"), "abc");
  EXPECT_TRUE(server.answers.empty());
}

TEST_F(Remote, AFailingSourceIsNotRetriedByTheUpload) {
  blob.open = []() -> std::unique_ptr<Reader> { throw Error(Failure::unfinished, "source away", "", Code::network); };
  server.answers = {session("/1")};
  EXPECT_STREQ(error_of([&] { store->put_blob(blob); }).what(), "source away");
}

TEST_F(Remote, RefusedChunksGiveWayToOneRequest) {
  const std::string bytes(600 * KiB, 'x');
  server.answers = {session("/1"), {0}, session("/2"), {405}, session("/3"), {201}};
  store->put_blob({{.digest = Digest::of(bytes), .size = bytes.size()}, bytes_opener(bytes)});
  EXPECT_THAT(server.requests.at(3), StartsWith("PATCH"));
  EXPECT_EQ(server.bodies.back().size(), bytes.size());
}

TEST_F(Remote, WhatIsAskedForByDigestIsChecked) {
  server.answers = {{200, {}, manifest.bytes}, {200, {}, "abd"}};
  EXPECT_EQ(error_of([&] { store->get_manifest(Digest::of("other").text()); }).code(), Code::digest_mismatch);
  EXPECT_EQ(error_of([&] { read_all(*store->open_blob(blob.descriptor), 9, "it"); }).code(), Code::digest_mismatch);
}

}  // namespace
}  // namespace cswbuild::registry
