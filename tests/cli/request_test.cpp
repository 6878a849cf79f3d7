#include "cli/settings/request.h"

#include "account.h"
#include "support/held.h"

namespace cswbuild::cli {
namespace {

using testing::HasSubstr;

class Request : public Account {
 protected:
  Request() { set("VIRTUAL_ENV", home.write("venv/pyvenv.cfg", "").parent_path()); }

  static BuildRequest request(const Words& words = {}) { return build_request(settings(words)); }

  static Words targets(const Words& words = {}) {
    Words names;
    for (const Endpoint& target : request(words).targets) {
      names.push_back(target.location.text());
    }
    return names;
  }
};

TEST_F(Request, DefaultsAreThoseOfTheLibraryAndOfXdg) {
  const BuildRequest plain = request();
  EXPECT_EQ(plain.venv.path, home / "venv");
  EXPECT_EQ(plain.venv.cache_folder, home / ".cache/cswbuild");
  EXPECT_EQ(plain.targets.at(0).location.path, home / ".local/share/cswbuild/images");
  EXPECT_FALSE(plain.base);
  EXPECT_EQ(plain.build.epoch, imagebuild::BuildOptions{}.epoch);
  EXPECT_EQ(plain.build.max_layers, imagebuild::BuildOptions{}.max_layers);
  EXPECT_EQ(plain.build.compression, imagebuild::BuildOptions{}.compression);
  set("SOURCE_DATE_EPOCH", "0");
  EXPECT_EQ(request().build.epoch, 0);
}

TEST_F(Request, TheStrongerOfRegistryAndOutputIsTheTarget) {
  site_file("registry: site.example/w");
  EXPECT_EQ(targets(), Words{"site.example/w"});
  EXPECT_EQ(targets({"--output", "oci:/o"}), Words{"oci:/o"});
  user_file("output: oci:/mine");
  EXPECT_EQ(targets(), Words{"oci:/mine"});
  EXPECT_EQ(targets({"--registry", "r.example/w"}), Words{"r.example/w"});
  EXPECT_EQ(targets({"--output", "oci:/o", "--registry", "r.example/w"}), (Words{"r.example/w", "oci:/o"}));
}

TEST_F(Request, AStrongerCacheFolderOverridesNoCache) {
  EXPECT_FALSE(request({"--no-cache", "--cache-dir", "/c"}).venv.cache_folder);
  site_file("no-cache: true");
  EXPECT_FALSE(request().venv.cache_folder);
  EXPECT_EQ(request({"--cache-dir", "/c"}).venv.cache_folder, "/c");
}

TEST_F(Request, TheLoginReachesTheTargetHostAlone) {
  set("CSWBUILD_USERNAME", "name");
  EXPECT_THAT(complaint_of([] { request({"--registry", "r.example/w"}); }), HasSubstr("only one of"));
  set("CSWBUILD_PASSWORD", "secret");
  const auto base_login = [](const std::string& base) {
    return request({"--registry", "r.example/w", "--base", base}).base->options.credentials;
  };
  EXPECT_EQ(request({"--registry", "r.example/w"}).targets[0].options.credentials, (Credentials{"name", "secret"}));
  EXPECT_TRUE(base_login("r.example/base:1"));
  EXPECT_FALSE(base_login("other.example/base:1"));
  EXPECT_FALSE(base_login("r.example:5000/base:1"));
  EXPECT_FALSE(held(request({"--base", "r.example/base:1"}).base).options.credentials);
}

TEST_F(Request, ABaseOnTheRegistrysHostGetsTheLoginWhereverTheImageGoes) {
  set("CSWBUILD_USERNAME", "name");
  set("CSWBUILD_PASSWORD", "secret");
  site_file("registry: r.example/w\nbase: r.example/base:1");
  EXPECT_TRUE(held(request({"--output", "oci:/o"}).base).options.credentials);
  EXPECT_TRUE(held(check_request(settings({"--output", "oci:/o"}), settings().venv).base).options.credentials);
  BuildRequest for_a_worker = image_request(settings(), venv_request(settings()), settings().base);
  add_output(settings(), Text(), for_a_worker);
  EXPECT_TRUE(held(for_a_worker.base).options.credentials);
  ASSERT_EQ(for_a_worker.targets.size(), 1);
  EXPECT_EQ(for_a_worker.targets[0].location.path, default_layout().path);
}

TEST_F(Request, NothingIsWrittenInTheVenv) {
  fs::create_directory_symlink("venv", home / "link");
  for (const std::string folder :
       {home / "venv", home / "venv/a/b/", home / "link/a", home / "absent/../venv/a", home / "absent/../link/a"}) {
    EXPECT_THAT(complaint_of([&] { request({"--cache-dir", folder}); }), HasSubstr("inside the venv"));
    EXPECT_THAT(complaint_of([&] { request({"--output", "oci:" + folder}); }), HasSubstr("inside the venv"));
  }
  EXPECT_NO_THROW(request({"--cache-dir", home / "venv-cache"}));
  set("XDG_DATA_HOME", home / "venv/data");
  EXPECT_THAT(complaint_of([] { request(); }), HasSubstr("the output"));
  set("TMPDIR", home / "venv");
  EXPECT_THAT(complaint_of([] { request({"--no-cache"}); }), HasSubstr("`TMPDIR`"));
}

TEST_F(Request, AWrongValueIsRefusedWithItsSource) {
  const std::vector<Words> cases{{"--registry", "r.example/Upper Case"},
                                 {"--registry", "oci:/o"},
                                 {"--registry", "r.example/w@sha256:" + std::string(64, 'a')},
                                 {"--output", "folder"},
                                 {"--output", "r.example:5000/w"},
                                 {"--base", "r.example/a b"},
                                 {"--tag", "a/b"},
                                 {"--ca-cert", home / "absent"},
                                 {"--wheel-cache", home / "absent"},
                                 {"--index-url", "ftp://name:hunter2@index.example"}};
  for (const Words& words : cases) {
    const std::string complaint = complaint_of([&] { request(words); });
    EXPECT_THAT(complaint, testing::StartsWith("`" + words[0] + "`: "));
    EXPECT_THAT(complaint, testing::Not(HasSubstr("hunter2")));
  }
  set("VIRTUAL_ENV", std::nullopt);
  EXPECT_THAT(complaint_of([] { request(); }), HasSubstr("no venv is named"));
}

}  // namespace
}  // namespace cswbuild::cli
