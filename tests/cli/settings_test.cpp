#include <pwd.h>
#include <unistd.h>

#include <random>

#include "account.h"
#include "cli/command_line/help.h"
#include "cli/settings/settings_file.h"

namespace cswbuild::cli {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using CommandLine = Account;
using SettingsOrder = Account;

TEST_F(CommandLine, BuildsUnlessAnotherCommandIsNamed) {
  EXPECT_EQ(parse_arguments({}).command->name, "build");
  EXPECT_EQ(parse_arguments({"--venv", "scan"}).command->name, "build");
  EXPECT_EQ(parse_arguments({"scan", "--venv", "v"}).command->name, "scan");
  EXPECT_EQ(parse_arguments({"-v", "--venv=v", "scan"}).command->name, "scan");
}

TEST_F(CommandLine, RepeatsAddToListsAndReplaceAllElse) {
  const Settings given = settings({"--tag", "a", "-t", "[b,c]", "--jobs", "2", "-j3", "--offline", "--no-offline"});
  EXPECT_EQ(given.tag.value, (Words{"a", "[b,c]"}));
  EXPECT_EQ(given.jobs.value, 3);
  EXPECT_FALSE(given.offline.value);
}

TEST_F(CommandLine, NamesWhatIsWrong) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"--regsitry", "r"}, "there is no option `--regsitry` | did you mean `--registry`?"},
      {{"--cache_dir=x"}, "did you mean `--cache-dir`?"},
      {{"--index", "x"}, "did you mean `--index-url`?"},
      {{"--zzz"}, "lists them all"},
      {{"sacn"}, "there is no command `sacn` | did you mean `scan`?"},
      {{"list"}, "there is no command `list` | `cswbuild images` lists"},
      {{"ls"}, "`cswbuild images` lists"},
      {{"history"}, "`cswbuild images` lists"},
      {{"prune"}, "`cswbuild images prune` removes"},
      {{"push"}, "there is no command `push` | `cswbuild --registry HOST/REPO` builds and pushes"},
      {{"--dry-run"}, "`build` does not take `--dry-run` | `cswbuild check` runs"},
      {{"diff", "one"}, "`diff` needs `A B` | for example, `cswbuild diff "},
      {{"./venv"}, "write `--venv ./venv`"},
      {{"scan", "extra"}, "`scan` does not expect `extra`"},
      {{"--", "--json"}, "`build` does not expect `--json`"},
      {{"--venv"}, "`--venv` needs a value"},
      {{"--venv", "--json"}, "`--venv` needs a value"},
      {{"--registry", ""}, "`--registry` needs a value"},
      {{"--tag=", "scan"}, "`--tag` needs a value"},
      {{"--jobs", "0"}, "`--jobs`: `0` is not a whole number from 1 to 1024"},
      {{"--jobs", "-1"}, "`--jobs`: `-1` is not a whole number"},
      {{"--jobs", "99999999999999999999"}, "is not a whole number"},
      {{"--offline=maybe"}, "`--offline`: `maybe` is neither true nor false"},
      {{"--compression", "xz"}, "the choices are `gzip` and `zstd`"}};
  for (const auto& wrong : cases) {
    EXPECT_THAT(complaint_of([&] { settings(wrong.first); }), HasSubstr(wrong.second));
  }
}

TEST_F(CommandLine, NeverRepeatsAPassword) {
  for (const Words& words : {Words{"--password=hunter2"}, Words{"--password", "hunter2"}}) {
    EXPECT_THAT(complaint_of([&] { settings(words); }),
                AllOf(HasSubstr("CSWBUILD_PASSWORD"), Not(HasSubstr("hunter2"))));
  }
}

TEST_F(CommandLine, HelpAndReferenceHaveEveryOptionAndCommand) {
  const std::string reference = read_file(CSWBUILD_SOURCE_DIR "/docs/reference.md", MiB);
  std::string help = overview_help();
  for (const Subcommand& command : all_commands()) {
    help += command_help(command);
  }
  for (const Option& option : all_options()) {
    EXPECT_THAT(help, HasSubstr(option.flag()));
    EXPECT_THAT(reference, HasSubstr("`" + option.flag()));
  }
  for (const Subcommand& command : all_commands()) {
    EXPECT_THAT(command_help(command), HasSubstr(std::string(command.examples.at(0).command_line)));
    EXPECT_THAT(reference, HasSubstr("`cswbuild " + std::string(command.name)));
  }
}

TEST_F(SettingsOrder, IsFlagVariableUserSiteDefault) {
  const auto base = [](const Words& words = {}) {
    return std::pair(*settings(words).base.value, settings(words).base.source);
  };
  using Found = std::pair<std::string, std::string>;
  EXPECT_EQ(base(), Found("host", ""));
  const std::string site = site_file("base: site");
  EXPECT_EQ(base(), Found("site", "`" + site + "`: line 1: `base`"));
  const std::string user = user_file("# mine\nbase: user");
  set("CSWBUILD_BASE", "");
  EXPECT_EQ(base(), Found("user", "`" + user + "`: line 2: `base`"));
  set("CSWBUILD_BASE", "variable");
  EXPECT_EQ(base(), Found("variable", "`CSWBUILD_BASE`"));
  EXPECT_EQ(base({"--base", "flag"}), Found("flag", "`--base`"));
}

TEST_F(SettingsOrder, AStrongerSourceSwitchesOffAndReplacesLists) {
  site_file("offline: yes\nno_cache: true\ntag: [a, b]");
  EXPECT_TRUE(settings().offline.value);
  EXPECT_FALSE(settings({"--no-offline"}).offline.value);
  EXPECT_FALSE(settings({"--offline=false"}).offline.value);
  EXPECT_FALSE(settings({"--cache"}).no_cache.value);
  user_file("tag: []");
  EXPECT_EQ(settings().tag.value, Words{});
  set("CSWBUILD_OFFLINE", "0");
  set("CSWBUILD_TAG", "c, d");
  set("CSWBUILD_EXTRA_INDEX_URL", "https://u:a,b@one.example https://two.example");
  EXPECT_FALSE(settings().offline.value);
  EXPECT_EQ(settings().tag.value, (Words{"c", "d"}));
  EXPECT_EQ(settings().extra_index_url.value, (Words{"https://u:a,b@one.example", "https://two.example"}));
}

TEST_F(SettingsOrder, FillsInUserAndHome) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the test has one thread.
  const passwd* user = ::getpwuid(::getuid());
  set("USER", "nameless");
  site_file("cache-dir: /scratch/{user}\noutput: oci:~/images\nvenv: ~/v");
  EXPECT_EQ(settings().cache_dir.value, std::string("/scratch/") + (user != nullptr ? user->pw_name : "nameless"));
  EXPECT_EQ(settings().output.value, "oci:" + (home / "images").string());
  EXPECT_EQ(settings().venv.value, (home / "v").string());
}

TEST_F(SettingsOrder, FillsInHomeAfterEveryKindOfPlace) {
  for (const std::string kind : {"oci-archive:", "docker-archive:", "sif:", "dir:"}) {
    EXPECT_EQ(settings({"--output", kind + "~/a"}).output.value, kind + (home / "a").string());
    EXPECT_EQ(settings({"--base", kind + "~/a"}).base.value, kind + (home / "a").string());
  }
}

TEST_F(SettingsOrder, ErrorsNameTheSource) {
  const auto complaint = [] { return complaint_of([] { settings(); }); };
  set("SOURCE_DATE_EPOCH", "today");
  EXPECT_THAT(complaint(), HasSubstr("`SOURCE_DATE_EPOCH`: `today`"));
  const std::string file = user_file("\n\nmax_layers: many");
  EXPECT_THAT(complaint(), HasSubstr("`" + file + "`: line 3: `max_layers`: `many`"));
  user_file(std::string(settings_size_limit + 1, '#'));
  EXPECT_THAT(complaint(), AllOf(HasSubstr(file), HasSubstr("limit")));
  user_file("");
  set("CSWBUILD_SITE_CONFIG", home / "absent.yaml");
  EXPECT_THAT(complaint(), HasSubstr("`CSWBUILD_SITE_CONFIG`: there is no file"));
}

TEST_F(SettingsOrder, WarnsOfAMisspeltVariableAlone) {
  set("CSWBUILD_REGSITRY", "x");
  set("CSWBUILD_SOMETHING_ELSE", "x");
  const Findings findings = find_misspelt_variables();
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].hint, "did you mean `CSWBUILD_REGISTRY`?");
}

TEST(SettingsFile, OrdinaryVariantsAgree) {
  for (const char* yaml :
       {"cache-dir: /c\ntag: [1.10]", "cache_dir: '/c'  # note\r\ntag:\r\n  - 1.10\r\n",
        "\xef\xbb\xbf---\ncache-dir: /c\nbase:\ntag: 1.10\n...\n", "cache-dir: >\n  /c\ntag: 1.10\n---\n",
        R"({"cache-dir": "/c", "tag": ["1.10"], "base": null, "venv": ""})"}) {
    const Assignments found = parse_settings(yaml, "f");
    ASSERT_EQ(found.size(), 2) << yaml;
    EXPECT_EQ(found[0].values, Words{"/c"});
    EXPECT_EQ(found[1].values, Words{"1.10"});
  }
  EXPECT_TRUE(parse_settings("# nothing yet\n", "f").empty());
  EXPECT_EQ(parse_settings("cache-dir: &d /c\nwheel-cache: *d", "f").at(1).values, Words{"/c"});
}

TEST(SettingsFile, GivesFileLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"jobs: 1\nregistery: x", "`f`: line 2: there is no setting `registery` | did you mean `registry`?"},
      {"cache-dir: a\ncache_dir: b", "line 2: `cache_dir` is set twice"},
      {"jobs: 1\nbase: a: b", "line 2: this is not valid YAML"},
      {"jobs: 1\n\tbase: b", "line 2"},
      {"tag: [a\n", "line 1: "},
      {"tag: [a\njobs: 1\n", "line "},
      {"tag: [{user}]", "or holds a mapping"},
      {"jobs: 1\nbase: \"open\n", "line 2: this is not valid YAML: a quote is never closed"},
      {"base: 'open\njobs: 1\n\n", "a quote is never closed"},
      {"jobs=4", "line 1: this is no `name: value` pair"},
      {"- jobs: 4", "line 1: a list cannot stand here"},
      {"jobs: [1, 2]", "`jobs` takes one value, not a list"},
      {"tag: {user}", "put quotes around"},
      {"jobs: 1\n---\nbase: b", "line 3: a second document"},
      {"tag: &a [*a]", "an alias stands inside the value that it names"},
      {R"(venv: "a\0b")", "control character"},
      {",", "stray character"},
      {"tag: " + std::string(5000, '['), "line 1"},
      {"tag: [&a " + std::string(1'500'000, 'x') + ", *a, *a]", "exceed the limit"}};
  for (const auto& wrong : cases) {
    EXPECT_THAT(complaint_of([&] { parse_settings(wrong.first, "f"); }), HasSubstr(wrong.second));
  }
}

TEST(SettingsFile, AnyTextGivesSettingsOrAnErrorWithItsPlace) {
  const Words pieces{"tag", "jobs", ": ", ":", "\n", "  ", "- ", "[",  "]", "{", "}", ",", "&a ", "*a",
                     "---", "...",  "\"", "'", "? ", "|",  "!x", "\t", "#", "~", "%", "1", "\xff"};
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string yaml;
    for (auto count = random() % 12; count > 0; --count) {
      yaml += pieces[random() % pieces.size()];
    }
    try {
      for (const Assignment& found : parse_settings(yaml, "f")) {
        EXPECT_TRUE(found.option->kind == Option::Kind::list || found.values.size() == 1) << yaml;
      }
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("`f`: line ")) << yaml;
    }
  }
}

}  // namespace
}  // namespace cswbuild::cli
