#include "support/http/url.h"

#include <random>

#include "scratch.h"

namespace cswbuild {
namespace {

TEST(Url, KeepsItsPasswordAndQueryOutOfMessages) {
  const auto url = Url::parse("HTTPS://me@corp:p%40ss@Index.Example:443/a b/?sig=1#sha256=ab");
  EXPECT_EQ(url.credentials, (Credentials{"me@corp", "p@ss"}));
  EXPECT_EQ(url.text(), "https://index.example/a%20b/?sig=1");
  EXPECT_EQ(url.shown(), "https://index.example/a%20b/");
  EXPECT_EQ(url.origin(), "https://index.example:443");
  EXPECT_EQ(url.fragment, "sha256=ab");
}

TEST(Url, RefusesMalformedTextWithoutShowingThePassword) {
  for (const auto* text : {"", "a.example/simple", "ftp://me:secret@a.example", "https://me:secret/x@a.example:x/",
                           "https://a.example:99999/?token=secret", "http://"}) {
    EXPECT_THAT(error_of([&] { Url::parse(text); }).what(), testing::Not(testing::HasSubstr("secret")));
  }
}

TEST(Url, ResolvesLinks) {
  const auto page = Url::parse("https://me:pw@a.example/simple/tqdm/?page=1");
  EXPECT_EQ(page.resolve("../../f/t.whl#sha256=1").text(), "https://a.example/f/t.whl");
  EXPECT_EQ(page.resolve("t.whl#sha256=1").fragment, "sha256=1");
  EXPECT_EQ(page.resolve("?page=2").text(), "https://a.example/simple/tqdm/?page=2");
  EXPECT_EQ(page.resolve("#top").text(), page.text());
  EXPECT_EQ(page.resolve("//b.example/x").text(), "https://b.example/x");
  EXPECT_EQ(page.resolve("/x?state=a%3D%2B").query, "state=a%3D%2B");
  EXPECT_EQ(page.resolve("/x").credentials, page.credentials);
  EXPECT_FALSE(page.resolve("https://a.example:444/x").credentials);
}

TEST(Url, NamesFiles) {
  const auto folder = Url::from_path("/a b/100%/");
  EXPECT_EQ(folder.text(), "file:///a%20b/100%25/");
  EXPECT_EQ(percent_decode(folder.resolve("t%2Bcpu.whl").path), "/a b/100%/t+cpu.whl");
}

TEST(Url, AddsToTheQuery) {
  EXPECT_EQ(Url::parse("http://a.example/?x=1").with_query("y", "a&b").query, "x=1&y=a%26b");
}

TEST(Url, KnowsLoopback) {
  for (const auto* text : {"http://localhost:1", "http://127.9.0.1", "http://[::1]:5000"}) {
    EXPECT_TRUE(Url::parse(text).is_loopback()) << text;
  }
  EXPECT_FALSE(Url::parse("http://127.0.0.1.example").is_loopback());
}

TEST(Url, AnyBytesSurvivePercentEncoding) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string bytes(random() % 20, '\0');
    for (auto& byte : bytes) {
      byte = static_cast<char>(random());
    }
    ASSERT_EQ(percent_decode(percent_encode(bytes)), bytes);
  }
  EXPECT_EQ(percent_decode("%zz%4"), "%zz%4");
}

}  // namespace
}  // namespace cswbuild
