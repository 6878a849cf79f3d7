#include "check/files.h"
#include "check/requirements.h"
#include "venv.h"

namespace cswbuild::check {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// The requirements of a venv that has `core` 1.0, and `app`, which requires one line.
struct RequirementCase {
  std::string line;
  contents::Exclusions excluded;
  scanner::OutsidePackages outside;
  std::vector<base::BaseDistribution> in_base;

  [[nodiscard]] Findings findings() const {
    HandmadeVenv venv;
    venv.install("core-1.0", {});
    venv.install("app-1.0", {{"app-1.0.dist-info/METADATA", "Name: app\nVersion: 1.0\nRequires-Dist: " + line + "\n"}});
    const scanner::Interpreter interpreter{.target = {.python = {3, 11}, .machine = "x86_64"}};
    return check_requirements(venv.scan(), excluded, outside, interpreter, {.distributions = in_base});
  }
};

TEST(Requirements, OneThatIsBrokenHereTooIsAWarning) {
  const std::vector<std::pair<std::string, Code>> cases{
      {"absent", Code::broken_requirement},
      {"core>=2", Code::broken_requirement},
      {"absent; os_name == 'posix' or extra == 'x'", Code::broken_requirement},
      {"absent; (os_name == 'posix' or extra == 'x') and os_name != 'nt'", Code::broken_requirement},
      {"core >= = 1", Code::invalid_requirement},
      {"two words @ https://user:secret@example.com/a.whl", Code::invalid_requirement}};
  for (const auto& [line, code] : cases) {
    const Findings findings = RequirementCase{line}.findings();
    ASSERT_THAT(codes_of(findings), ElementsAre(code)) << line;
    EXPECT_EQ(findings[0].level, Level::warning);
    EXPECT_EQ(findings[0].package, "app");
    EXPECT_THAT(findings[0].message + findings[0].hint, Not(HasSubstr("secret")));
  }
}

TEST(Requirements, OneThatIsMetOrDoesNotApplyIsNoFinding) {
  for (const char* line : {"core<2", "app[a,b]", "absent; (os_name == 'posix' or os_name == 'nt') and extra == 'x'"}) {
    EXPECT_THAT(RequirementCase{line}.findings(), IsEmpty()) << line;
  }
}

TEST(Requirements, AnExclusionIsAnErrorUnlessTheBaseHasAVersionThatFits) {
  RequirementCase venv{.line = "big>=2", .excluded = {{"big", "2.0"}}};
  EXPECT_THAT(codes_of(venv.findings()), ElementsAre(Code::excluded, Code::unmet_requirement));
  venv.in_base = {{"big", "1.0"}};
  EXPECT_THAT(venv.findings().at(1).message, HasSubstr("2.0 is excluded, and the base has 1.0"));
  venv.in_base = {{"big", "3.0"}};
  const Findings met = venv.findings();
  ASSERT_THAT(codes_of(met), ElementsAre(Code::excluded));
  EXPECT_THAT(met[0].message, AllOf(HasSubstr("the base has 3.0"), HasSubstr("needed by `app`")));
}

TEST(Requirements, APackageFromOutsideIsLostOrShadowed) {
  RequirementCase venv{.line = "codec", .outside = {{.name = "codec", .version = "1.0"}}};
  const Findings lost = venv.findings();
  ASSERT_THAT(codes_of(lost), ElementsAre(Code::system_site_packages, Code::unmet_requirement));
  EXPECT_THAT(lost[1].hint, HasSubstr("--inherit needed"));
  venv.in_base = {{"codec", "0.9"}};
  EXPECT_THAT(codes_of(venv.findings()), ElementsAre(Code::shadowed_package));
  venv.in_base = {{"codec", "1.0"}};
  EXPECT_THAT(venv.findings(), IsEmpty());
}

/// What is said of a package whose RECORD has these rows, for which there are no files.
std::vector<Code> codes_for_lost(const std::string& rows) {
  HandmadeVenv venv;
  venv.install("core-1.0", {{"core/__init__.py", ""}, {"core/compiled.pyc", ""}}, rows);
  return codes_of(check_installation(venv.scan()));
}

TEST(Installation, OnlyLostCodeIsAnError) {
  for (const std::string path : {"core/part.py", "core/libpart.so.1"}) {
    EXPECT_THAT(codes_for_lost(path + ",,\n"), ElementsAre(Code::missing_module)) << path;
  }
  for (const std::string path : {"core/tests/test_it.py", "core/libpart.so.debug", "core/compiled.py", "core/a.txt"}) {
    EXPECT_THAT(codes_for_lost(path + ",,\n"), ElementsAre(Code::missing_files)) << path;
  }
  EXPECT_THAT(codes_for_lost("core/part.py,,\ncore/a.txt,,\n"), ElementsAre(Code::missing_files, Code::missing_module));
}

}  // namespace
}  // namespace cswbuild::check
