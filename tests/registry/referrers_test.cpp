#include "registry/referrers.h"

#include "scratch.h"
#include "scripted_registry.h"

namespace cswbuild::registry {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

struct ReferrersTag : ScriptedRegistry {
  RawManifest image = RawManifest::of(R"({"schemaVersion":2})");
  Referrer ours = Attachment::of("text/ours", "ours", "1", image).referrer;
  Referrer theirs = Attachment::of("text/theirs", "theirs", "2", image).referrer;

  static ScriptedTransport::Answer listing(const std::vector<Descriptor>& entries) {
    return {200, {}, with_entries(empty_index, entries)};
  }
};

TEST_F(ReferrersTag, AWriteThatAnotherClientUndidIsMadeAgain) {
  const auto both = listing({theirs.listing, ours.listing});
  server.answers = {{404}, {404}, {201}, listing({theirs.listing}), {404}, {201}, both};
  add_to_referrers_tag(*store, ours);
  EXPECT_THAT(server.requests.at(5), EndsWith("/manifests/sha256-" + image.digest().hex()));
  EXPECT_EQ(server.bodies.at(5), both.body);
}

TEST_F(ReferrersTag, AnImageUnderThatTagIsNotReplaced) {
  server.answers = {{200, {}, image.bytes}};
  EXPECT_THAT(error_of([&] { add_to_referrers_tag(*store, ours); }).what(), HasSubstr("taken by an image"));
}

TEST_F(ReferrersTag, ItStandsInForEveryWayOfLackingTheApi) {
  const ScriptedTransport::Answer page{200, {{"Content-Type", "text/html"}}, "<html>"};
  for (const ScriptedTransport::Answer& lack : {{404}, {400}, {405}, page}) {
    server.answers = {lack, listing({ours.listing})};
    EXPECT_THAT(store->list_referrers(image.digest()), ElementsAre(ours.listing.digest));
  }
}

TEST_F(ReferrersTag, AnOutageIsNotAnEmptyList) {
  server.answers.assign(9, {503});
  EXPECT_THAT(error_of([&] { store->list_referrers(image.digest()); }).what(), HasSubstr("status 503"));
}

TEST_F(ReferrersTag, AnEntryThatWasDeletedIsPassedOver) {
  server.answers = {{404}, listing({theirs.listing, ours.listing}), {404}, {200, {}, ours.manifest.bytes}, {404},
                    {404}};
  const Referrers found = find_referrers(*store, {image.digest()});
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].listing.artifact_type, "text/ours");
}

TEST_F(ReferrersTag, AManifestThatIsListedForTwoSubjectsIsReadOnce) {
  const auto list = listing({ours.listing});
  server.answers = {{404}, list, {200, {}, ours.manifest.bytes}, {404}, list, {404}, {404}};
  EXPECT_EQ(find_referrers(*store, {Digest::of("another"), image.digest()}).size(), 1);
  EXPECT_THAT(server.requests, testing::Contains(EndsWith("/manifests/" + ours.listing.digest.text())).Times(1));
}

}  // namespace
}  // namespace cswbuild::registry
