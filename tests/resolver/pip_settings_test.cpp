#include "resolver/settings/netrc.h"
#include "resolver/settings/pip.h"
#include "resolver_site.h"

namespace cswbuild::resolver {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using PipSettingsTest = ResolverSite;

TEST_F(PipSettingsTest, InstallInAnyFileBeatsGlobalInAnyFile) {
  const auto weak = scratch.write("weak", "[install]\nindex_url = install\n[global]\nfind-links = a b\nproxy = p\n");
  const auto strong = scratch.write("strong", "[global]\nindex-url = global\nfind-links = c\n[download]\nproxy = no\n");
  const PipSettings settings = read_pip_settings({weak, scratch / "absent", strong});
  EXPECT_EQ(settings.index_url, "install");
  EXPECT_THAT(settings.find_links, ElementsAre("c"));
  EXPECT_EQ(settings.proxy, "p");
}

TEST_F(PipSettingsTest, ALoneCarriageReturnEndsALine) {
  EXPECT_THAT(read_pip_settings({scratch.write("conf", "[global]\rfind-links =\r  a\r  b\rproxy = p\r")}).find_links,
              ElementsAre("a", "b"));
}

TEST_F(PipSettingsTest, VariablesBeatFilesUnlessEmpty) {
  const auto file = scratch.write("conf", "[install]\nindex-url = file\ncert = ~/ca.pem\n");
  const ScopedVariable index("PIP_PYPI_URL", "variable");
  const ScopedVariable cert("PIP_CERT", "");
  const ScopedVariable no_index("PIP_NO_INDEX", "Yes");
  const PipSettings settings = read_pip_settings({file});
  EXPECT_EQ(settings.index_url, "variable");
  EXPECT_EQ(settings.cert, scratch / "home/ca.pem");
  EXPECT_TRUE(settings.no_index);
}

TEST_F(PipSettingsTest, ValuesContinueOverIndentedLines) {
  const auto file = scratch.write(
      "conf",
      "[DEFAULT]\nproxy=p\n; note\n[global]\r\n  Extra-Index-URL:\n    https://a%2F\n\n    # no\n    b\n  cert=c\n");
  const PipSettings settings = read_pip_settings({file});
  EXPECT_THAT(settings.extra_index_urls, ElementsAre("https://a%2F", "b"));
  EXPECT_EQ(settings.cert, "c");
  EXPECT_EQ(settings.proxy, "p");
}

TEST_F(PipSettingsTest, AnErrorNamesTheLineWithoutQuotingIt) {
  const auto file = scratch.write("conf", "index-url = https://ann:secret@index.example\n");
  EXPECT_THAT(error_of([&] { read_pip_settings({file}); }).what(),
              AllOf(HasSubstr("conf`: line 1"), Not(HasSubstr("secret"))));
}

TEST_F(PipSettingsTest, ANamedFileSetsAsideTheUsersOwn) {
  EXPECT_THAT(pip_config_files("/v"), testing::IsEmpty());
  const ScopedVariable absent("PIP_CONFIG_FILE", scratch / "named");
  EXPECT_THAT(pip_config_files("/v"),
              ElementsAre("/etc/xdg/pip/pip.conf", "/etc/pip.conf", scratch / "home/.pip/pip.conf",
                          scratch / "home/.config/pip/pip.conf", "/v/pip.conf", scratch / "named"));
  scratch.write("named", "");
  EXPECT_THAT(pip_config_files("/v"),
              ElementsAre("/etc/xdg/pip/pip.conf", "/etc/pip.conf", "/v/pip.conf", scratch / "named"));
}

TEST(Netrc, FindsTheHostElseTheDefault) {
  const std::string text =
      "# machine a.example login no\ndefault login any password d\nmacdef init\nmachine b.example login no\n\n"
      "machine A.example account login login ann\n password \"#a \\\"b\"";
  EXPECT_EQ(find_netrc_login(text, "a.example"), (Credentials{"ann", "#a \"b"}));
  EXPECT_EQ(find_netrc_login(text, "b.example"), (Credentials{"any", "d"}));
  EXPECT_EQ(find_netrc_login("machine a.example login", "b.example"), std::nullopt);
}

}  // namespace
}  // namespace cswbuild::resolver
