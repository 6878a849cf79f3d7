#include "resolver/index/page.h"

#include <random>

#include "scratch.h"

namespace cswbuild::resolver {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

Url page_url() { return Url::parse("https://ann:secret@index.example/simple/demo/"); }
bool is_demo_1(std::string_view name) { return Release{.name = "demo", .version = "1.0+cpu"}.own_files()(name); }
PublishedFiles html(std::string_view text) { return parse_html_page(text, page_url(), is_demo_1); }
PublishedFiles json(std::string_view text) { return parse_json_page(text, page_url(), is_demo_1); }

constexpr std::string_view html_sample = R"(<!DOCTYPE html><html><body>
<!-- <a href="demo-1.0+cpu.zip"> -->
<a href="demo-1.0-py3-none-any.whl">public</a>
<A data-requires-python=">=3.8" HREF='../../f/demo-1.0%2Bcpu-py3-none-any.whl?a=1&amp;b=2#sha256=ab'>x</A><br/>
</body></html>)";

constexpr std::string_view json_sample = R"({"meta": {"api-version": "1.4"}, "versions": ["junk"], "files": [
  {"filename": "demo-1.0.tar.gz", "url": "a", "hashes": {}, "yanked": true},
  {"core-metadata": {"sha256": "no"}, "url": "/f/x", "hashes": {"md5": "1", "sha256": "ab", "sha1": "2"},
   "size": 12, "yanked": false, "provenance": null, "filename": "demo-1.0+cpu.tar.gz"}]})";

TEST(Release, IsReadFromAFileName) {
  const Release release{.name = "zope-interface", .version = "7.0"};
  for (const char* name : {"zope.interface-7.0-cp311-cp311-linux_x86_64.whl", "Zope_Interface-7.0.0-1-py3-none-any.whl",
                           "zope-interface-7.0.tar.gz", "zope.interface-7.zip"}) {
    EXPECT_TRUE(release.own_files()(name)) << name;
  }
  for (const char* name : {"zope.interface-7.0+cpu-py3-none-any.whl", "zope-interface-extra-7.0.tar.gz", "-7.0.zip",
                           "zope.interface-7.0-py3-none-any.whl.metadata", "zope.interface-7.0.whl", ""}) {
    EXPECT_FALSE(release.own_files()(name)) << name;
  }
}

TEST(Release, RefusingOneVersionRefusesNoLongerOne) {
  const KeepFile keep = Release{.name = "a", .version = "1.0.1"}.own_files();
  EXPECT_FALSE(keep("a-1.0-py3-none-any.whl"));
  EXPECT_FALSE(keep("a-1.0-py2-none-any.whl"));
  EXPECT_FALSE(keep("a-1.0.1-broken.whl"));
  EXPECT_TRUE(keep("a-1.0.1-py3-none-any.whl"));
}

TEST(HtmlPage, KeepsTheFilesOfOneVersion) {
  EXPECT_THAT(html(html_sample),
              ElementsAre(PublishedFile{.name = "demo-1.0+cpu-py3-none-any.whl",
                                        .url = "https://index.example/f/demo-1.0%2Bcpu-py3-none-any.whl?a=1&b=2",
                                        .hash = "sha256=ab",
                                        .requires_python = ">=3.8"}));
}

TEST(HtmlPage, HonoursItsBase) {
  EXPECT_THAT(html("<base href='https://files.example/x/'><a href=demo-1.0&#x2B;cpu.zip>"),
              ElementsAre(Field(&PublishedFile::url, "https://files.example/x/demo-1.0+cpu.zip")));
}

TEST(HtmlPage, ReadsEveryFormOfYanking) {
  EXPECT_EQ(html("<a href=demo-1.0+cpu.zip data-yanked>").at(0).yanked, "");
  EXPECT_EQ(html("<a data-yanked href=demo-1.0+cpu.zip>").at(0).yanked, "");
  EXPECT_EQ(html("<a href=demo-1.0+cpu.zip data-yanked=''>").at(0).yanked, "");
  EXPECT_EQ(html("<a href=demo-1.0+cpu.zip data-yanked='a &lt; b\n&#27;c'>").at(0).yanked, "a < b  c");
}

TEST(HtmlPage, MayBeAnEmptyList) {
  for (const char* text : {"<h1>Links for demo</h1>", "<html><body></body></html>", "<title>Index of /demo</title>",
                           "<meta name='pypi:repository-version' content='1.1'>demo"}) {
    EXPECT_THAT(html(text), testing::IsEmpty()) << text;
  }
}

TEST(HtmlPage, NothingElsePassesForAnEmptyList) {
  for (const char* text :
       {"<form><input type=password></form>", "<h1>Sign in</h1><a href='/help'>help</a>", "",
        "<script src=app.js></script>", "<meta http-equiv=Refresh content='0;url=/sso'>", "denied"}) {
    EXPECT_THAT(error_of([&] { html(text); }).what(), HasSubstr("login page")) << text;
  }
  EXPECT_THAT(error_of([] { html("<a href=demo-2.zip></a><a href='demo-1"); }).what(), HasSubstr("middle of a tag"));
  EXPECT_THAT(error_of([] { html("<meta name=pypi:repository-version content=2.0>"); }).what(), HasSubstr("`2.0`"));
}

TEST(HtmlPage, ARemotePageCannotOfferALocalFile) {
  EXPECT_THROW(html("<a href='file:///wheels/demo-1.0+cpu.zip'>"), Error);
  EXPECT_THROW(html("<base href='file:///wheels/'><a href='demo-1.0+cpu.zip'>"), Error);
}

TEST(JsonPage, KeepsTheFilesOfOneVersion) {
  EXPECT_THAT(json(json_sample),
              ElementsAre(PublishedFile{
                  .name = "demo-1.0+cpu.tar.gz", .url = "https://index.example/f/x", .hash = "sha256=ab", .size = 12}));
}

TEST(JsonPage, ReadsEveryFormOfYanking) {
  const std::string start = R"({"files": [{"filename": "demo-1.0+cpu.zip", "url": "x", "yanked": )";
  EXPECT_EQ(json(start + "true}]}").at(0).yanked, "");
  EXPECT_EQ(json(start + "\"bad\"}]}").at(0).yanked, "bad");
}

TEST(JsonPage, NothingElsePassesForAnEmptyList) {
  EXPECT_THAT(json(R"({"files": []})"), testing::IsEmpty());
  for (const char* text : {R"({"error": "log in"})", R"({"files": [)", R"({"files": ["a"]})", R"({"files": [{}]})",
                           "[]", R"({"files": {}})", R"({"files": [], "meta": {"api-version": "2.0"}})"}) {
    EXPECT_THROW(json(text), Error) << text;
  }
  EXPECT_THAT(error_of([] { json(std::string(1000, '[')); }).what(), HasSubstr("64 levels"));
}

TEST(Pages, DamageGivesAnErrorOrOnlyWantedFiles) {
  std::mt19937 random(7);
  constexpr std::string_view noise = "<>\"'=&#;%/{}[],: \n-!";
  int kept = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string text(i % 2 == 0 ? html_sample : json_sample);
    text[random() % text.size()] = noise[random() % noise.size()];
    text.erase(random() % text.size(), random() % 3);
    try {
      for (const PublishedFile& file : (i % 2 == 0 ? html : json)(text)) {
        EXPECT_FALSE(contains(file.name + file.url + file.hash, "\n") || contains(file.url, "secret")) << text;
        ++kept;
      }
    } catch (const Error& error) {
      EXPECT_FALSE(contains(error.what(), "secret"));
    }
  }
  EXPECT_GT(kept, 100);
}

}  // namespace
}  // namespace cswbuild::resolver
