#include "resolver/indexes.h"

#include "resolver_site.h"

namespace cswbuild::resolver {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class IndexChoiceTest : public ResolverSite {
 protected:
  std::vector<std::string> urls() {
    choice = choose_indexes(environment, interpreter, options, memo);
    std::vector<std::string> result;
    std::ranges::transform(choice.indexes, std::back_inserter(result), [](const Index& i) { return i.url.text(); });
    return result;
  }

  void install_pip(const fs::path& site, const std::string& host) {
    scratch.write(site / "pip/_internal/models/index.py",
                  "\nTestPyPI = PackageIndex('https://test.example/')\nPyPI = PackageIndex(\n  \"https://" + host +
                      "/\", file_storage_domain=\"files.example\")\n");
  }

  IndexChoice choice;
};

TEST_F(IndexChoiceTest, TheMostPrivateComeFirstAndEachComesOnce) {
  set("PIP_INDEX_URL", "https://main.example/simple");
  set("PIP_EXTRA_INDEX_URL", "https://extra.example/ https://flag.example/");
  set("PIP_FIND_LINKS", "/no/such/folder https://links.example/all.html");
  options.extra_index_urls = {"https://flag.example"};
  EXPECT_THAT(urls(), ElementsAre("https://links.example/all.html", "https://flag.example/", "https://extra.example/",
                                  "https://main.example/simple/"));
  set("PIP_NO_INDEX", "1");
  EXPECT_THAT(urls(), ElementsAre("https://links.example/all.html", "https://flag.example/"));
  options.index_url = "https://mine.example";
  EXPECT_THAT(urls(), ElementsAre("https://flag.example/", "https://mine.example/"));
}

TEST_F(IndexChoiceTest, TheDefaultComesFromTheNearestPip) {
  EXPECT_THAT(urls(), ElementsAre());
  EXPECT_EQ(choice.findings.at(0).code, Code::no_default_index);

  const auto python = scratch.write("bin/python3", "#!/bin/sh\necho https://path.example/simple");
  fs::permissions(python, fs::perms::owner_all);
  interpreter.executable = scratch.write("python/broken", "");
  EXPECT_THAT(urls(), ElementsAre("https://path.example/simple/"));

  interpreter.executable = "/usr/bin/python3";
  EXPECT_THAT(urls(), ElementsAre(AllOf(testing::EndsWith("/simple/"), Not(HasSubstr(".example")))));

  install_pip("venv/site", "venv.example");
  EXPECT_THAT(urls(), ElementsAre("https://venv.example/simple/"));
}

TEST_F(IndexChoiceTest, UnreadableSettingsNeverFallBackToTheDefault) {
  interpreter.executable = "/usr/bin/python3";
  install_pip("venv/site", "venv.example");
  set("PIP_CONFIG_FILE", scratch.write("pip.conf", "[global]\noops\n"));
  EXPECT_THAT(urls(), ElementsAre());
  EXPECT_THAT(choice.findings.at(0).message, HasSubstr("line 2"));
}

TEST_F(IndexChoiceTest, TheUrlsLoginBeatsNetrc) {
  scratch.write("home/.netrc", "machine a.example login bob password other\nmachine b.example login bob password b");
  options = {.index_url = "https://b.example", .extra_index_urls = {"https://ann:a%2Fb@a.example"}};
  urls();
  EXPECT_EQ(choice.indexes.at(0).url.credentials, (Credentials{"ann", "a/b"}));
  EXPECT_EQ(choice.indexes.at(1).url.credentials, (Credentials{"bob", "b"}));
}

TEST_F(IndexChoiceTest, ConnectsAsPipWould) {
  set("PIP_EXTRA_INDEX_URL", "http://plain.example https://a.example:8443 http://b.example:81");
  set("PIP_INDEX_URL", "https://a.example");
  set("PIP_TRUSTED_HOST", "a.example:8443 b.example");
  set("PIP_CERT", "/ca.pem");
  set("PIP_CLIENT_CERT", "/me.pem");
  set("PIP_PROXY", "http://proxy.example");
  ASSERT_THAT(urls(), ElementsAre("https://a.example:8443/", "http://b.example:81/", "https://a.example/"));
  EXPECT_THAT(choice.findings.at(0).message, HasSubstr("`http://plain.example"));
  EXPECT_FALSE(choice.indexes[0].http.verify_tls);
  const HttpOptions& http = choice.indexes[2].http;
  EXPECT_TRUE(http.verify_tls);
  EXPECT_THAT(http.extra_roots, ElementsAre("/ca.pem"));
  EXPECT_EQ(http.client_certificate, "/me.pem");
  EXPECT_EQ(http.proxy, "http://proxy.example");
}

TEST_F(IndexChoiceTest, AMalformedOptionIsAUsageError) {
  options.index_url = "htps://ann:secret@index.example";
  const Error error = error_of([&] { urls(); });
  EXPECT_EQ(error.failure(), Failure::usage);
  EXPECT_THAT(error.what(), AllOf(HasSubstr("`--index-url`"), Not(HasSubstr("secret"))));
}

}  // namespace
}  // namespace cswbuild::resolver
