#include "resolver/index/remote.h"
#include "resolver/index/saved_answers.h"
#include "resolver_site.h"
#include "support/fs/file.h"

namespace cswbuild::resolver {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;

class Resolve : public ResolverSite {
 protected:
  Resolve() { options.index_url = "https://ann:secret@index.example/simple"; }

  void install_many(int count) {
    for (int i = 0; i < count; ++i) {
      install("p" + std::to_string(i));
    }
  }

  const std::string root = "https://index.example/simple/";
};

TEST_F(Resolve, TellsTheOriginsApart) {
  install("a");
  install("b", "1.0+cpu");
  install("c");
  install("d").direct_url = {.url = "file:///src", .editable = true};
  install("e").direct_url = {.url = "https://git.example/e"};
  pages[root + "a/"] = {.body = R"({"files": [{"filename": "a-1.0.0.tar.gz", "url": "a.tgz"}]})",
                        .type = "application/vnd.pypi.simple.v1+json"};
  publish(root + "b/", "b-1.0-py3-none-any.whl");
  EXPECT_EQ(origins(), "index local local editable url");
  EXPECT_THAT(requests, ElementsAre(Key(root + "a/"), Key(root + "b/"), Key(root + "c/")));
  EXPECT_EQ(requests.begin()->second, (Credentials{"ann", "secret"}));
  EXPECT_THAT(resolution.findings, IsEmpty());
}

TEST_F(Resolve, ANameThatAnExtraIndexHasGoesNoFurther) {
  install("private");
  install("public");
  options.extra_index_urls = {"https://team.example"};
  publish("https://team.example/private/", "private-1.0.zip");
  publish(root + "public/", "public-1.0.zip");
  EXPECT_EQ(origins(), "index index");
  EXPECT_FALSE(requests.contains(root + "private/"));
  EXPECT_EQ(resolution.packages["private"].place, "https://team.example/");
}

TEST_F(Resolve, FindsAProjectUnderItsOlderSpelling) {
  install("zope-interface").metadata.name = "zope.interface";
  publish(root + "zope.interface/", "zope.interface-1.0.zip");
  EXPECT_EQ(origins(), "index");
}

TEST_F(Resolve, WarnsOnceEveryFileIsYanked) {
  install("a");
  install("b");
  pages[root + "a/"].body = "<a href=a-1.0.zip data-yanked=broken>";
  pages[root + "b/"].body = "<a href=b-1.0.zip data-yanked><a href=b-1.0.tar.gz>";
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(origins(), "index index");
    EXPECT_EQ(only_finding(), "yanked: `a` 1.0 was yanked from `" + root + "`: broken");
  }
}

TEST_F(Resolve, AFaultIsNeverTakenForUnpublishedNorRemembered) {
  install("a");
  install("b");
  for (const Page& fault : {Page{500}, Page{401}, Page{403}, Page{429}, Page{0}, Page{200, "<form>Sign in</form>"},
                            Page{403, "<Code>AccessDenied</Code>"}, Page{200, "{", "application/json"}}) {
    other_pages = fault;
    EXPECT_EQ(origins(), "unchecked unchecked") << fault.status;
    EXPECT_THAT(only_finding(), AllOf(HasSubstr("index-unavailable: cannot ask `" + root + "` about 2 packages"),
                                      Not(HasSubstr("secret"))));
  }
}

TEST_F(Resolve, OneBrokenPageSpoilsNoOther) {
  install_many(40);
  pages[root + "p0/"].status = 503;
  pages[root + "p1/"].status = 0;
  EXPECT_THAT(origins(), testing::StartsWith("unchecked unchecked local"));
  EXPECT_THAT(only_finding(), HasSubstr("about 2 packages"));
  EXPECT_GT(requests.count(root + "p0/"), 1U);
}

TEST_F(Resolve, ABucketThatServesOnePageDeniesOnlyWhatItLacks) {
  install("a");
  install("torch");
  other_pages = {403, "<Error><Code>AccessDenied</Code></Error>"};
  publish(root + "torch/", "torch-1.0.zip");
  EXPECT_EQ(origins(), "local index");
  install("z");
  EXPECT_EQ(origins(), "local index local");
  EXPECT_THAT(resolution.findings, IsEmpty());
}

TEST_F(Resolve, ADeadIndexGetsOneShortWaitAndThenTheWheelCacheAnswers) {
  install_many(200);
  other_pages.status = 0;
  options.wheel_cache = scratch.write("wheels/p0-1.0-py3-none-any.whl", "x").parent_path();
  EXPECT_THAT(origins(), testing::StartsWith("wheel-cache unchecked"));
  EXPECT_THAT(only_finding(), HasSubstr("about 200 packages: connection refused"));
  EXPECT_EQ(requests.size(), 3U);
  ASSERT_EQ(connections.size(), 1U);
  EXPECT_LE(connections[0].stall_timeout, silence_limit);
}

TEST_F(Resolve, AnIndexThatRefusesEverythingIsNotAskedAboutEverything) {
  install_many(200);
  other_pages.status = 401;
  origins();
  EXPECT_LT(requests.size(), 40U);
}

TEST_F(Resolve, ASecondRunAsksOnlyAboutWhatIsNew) {
  install("a");
  install("b");
  publish(root + "a/", "a-1.0.zip#sha256=ab");
  origins();
  const PublishedFiles files = resolution.packages["a"].files;
  EXPECT_EQ(origins(), "index local");
  EXPECT_THAT(connections, IsEmpty());
  EXPECT_EQ(resolution.packages["a"].files, files);

  environment.distributions[0].metadata.version = "2.0";
  EXPECT_EQ(origins(), "local local");
  EXPECT_THAT(requests, ElementsAre(Key(root + "a/")));

  options.revalidate = true;
  origins();
  EXPECT_EQ(requests.size(), 2U);
}

TEST_F(Resolve, TheCacheIsOneFileWithoutCredentials) {
  install("a");
  install("b");
  publish(root + "a/", "https://bob:secret@files.example/a-1.0.zip?signature=secret");
  EXPECT_EQ(origins(), "index local");
  std::vector<fs::path> files(fs::directory_iterator(scratch / "cache/index-answers-v1"), {});
  std::erase_if(files, [](const fs::path& file) { return fs::is_empty(file); });
  ASSERT_EQ(files.size(), 1U);
  EXPECT_THAT(read_file(files[0], MiB), AllOf(HasSubstr("a-1.0.zip"), Not(HasSubstr("secret"))));
}

TEST_F(Resolve, SavedAnswersLastForADay) {
  const Index index{.url = Url::parse(root)};
  const Release release{.name = "a", .version = "1"};
  const PublishedFiles files = {{.name = "a-1.zip", .url = "u", .size = 0, .yanked = ""}, {.name = "a-1.tar.gz"}};
  const auto now = std::chrono::system_clock::now();
  SavedAnswers(cache, index, now).save({release}, {{"a", files}});
  EXPECT_EQ(SavedAnswers(cache, index, now + 23h).find(release), files);
  EXPECT_EQ(SavedAnswers(cache, index, now + 24h).find(release), std::nullopt);
  EXPECT_EQ(SavedAnswers(cache, index, now - 1h).find(release), std::nullopt);
}

TEST_F(Resolve, OfflineContactsNothing) {
  install("a");
  options.offline = true;
  EXPECT_EQ(origins(), "unchecked");
  EXPECT_THAT(connections, IsEmpty());
  EXPECT_THAT(resolution.findings, IsEmpty());
}

TEST_F(Resolve, TheWheelCacheIsFlatOrATreeAndOnlyRealFilesCount) {
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    install(name, "1.0+cpu");
  }
  scratch.write("my wheels/A-1.0+cpu-py3-none-any.whl", "x");
  scratch.write("my wheels/b/b-1.0+cpu-py3-none-any.whl", "x");
  scratch.write("my wheels/simple/c/index.html", "<a href='../../files/c-1.0%2Bcpu.tar.gz'>");
  scratch.write("my wheels/files/c-1.0+cpu.tar.gz", "x");
  scratch.write("my wheels/simple/d/index.html", "<a href='d-1.0%2Bcpu.tar.gz'>");
  scratch.write("my wheels/e-1.0-py3-none-any.whl", "x");
  options = {.wheel_cache = scratch / "my wheels", .offline = true};
  EXPECT_EQ(origins(), "wheel-cache wheel-cache wheel-cache local local");
}

TEST_F(Resolve, AMissingWheelCacheIsAUsageError) {
  options.wheel_cache = scratch / "absent";
  EXPECT_EQ(error_of([&] { origins(); }).failure(), Failure::usage);
}

TEST_F(Resolve, ReadsLocalIndexesAndFindLinks) {
  for (const char* name : {"a", "b", "c", "d"}) {
    install(name);
  }
  options = {};
  scratch.write("tree/a/index.html", "<a href='https://files.example/a-1.0.zip'>");
  scratch.write("links/b-1.0-py3-none-any.whl", "x");
  publish("https://links.example/all.html", "c-1.0.zip");
  set("PIP_INDEX_URL", Url::from_path(scratch / "tree").text());
  set("PIP_FIND_LINKS", (scratch / "links").native() + " https://links.example/all.html");
  EXPECT_EQ(origins(), "index index index local");
  EXPECT_EQ(requests.size(), 1U);

  options.wheel_cache = scratch / "links";
  fs::remove_all(scratch / "tree");
  EXPECT_EQ(origins(), "unchecked wheel-cache index unchecked");
  EXPECT_THAT(only_finding(), HasSubstr("no such folder"));
}

}  // namespace
}  // namespace cswbuild::resolver
