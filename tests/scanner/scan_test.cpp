#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "scanner/edits.h"
#include "support/held.h"
#include "venv.h"

namespace cswbuild::scanner {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Scan : public testing::Test {
 protected:
  Error refusal(const fs::path& path) {
    Memo memo;
    Error error = error_of([&] { scan(path, memo, 1); });
    EXPECT_EQ(error.failure(), Failure::usage);
    EXPECT_NE(error.hint(), "");
    return error;
  }

  static std::vector<std::string> unowned_names(const Environment& environment) {
    std::vector<std::string> names;
    names.reserve(environment.unowned.size());
    for (const std::size_t index : environment.unowned) {
      names.emplace_back(name_of(environment.files[index].path));
    }
    return names;
  }

  HandmadeVenv venv;
  const std::string site = HandmadeVenv::site;
};

TEST_F(Scan, ReadsADistribution) {
  venv.install("Zope.Thing-1.0", {{"z/a.py", "a"},
                                  {"../../../share/t.j2", "t"},
                                  {"Zope.Thing-1.0.dist-info/INSTALLER", "uv\n"},
                                  {"Zope.Thing-1.0.dist-info/WHEEL", "Tag: py3-none-any\n"},
                                  {"Zope.Thing-1.0.dist-info/entry_points.txt", "[console_scripts]\nz = z.a:main\n"}});
  venv.write(site + "/z/__pycache__/a.cpython-311.pyc", "");
  venv.write(site + "/mine.py", "");
  const Environment environment = venv.scan();
  ASSERT_EQ(environment.distributions.size(), 1);
  const Distribution& thing = environment.distributions[0];
  EXPECT_EQ(thing.name, "zope-thing");
  EXPECT_EQ(thing.installer, "uv");
  EXPECT_THAT(thing.tags, ElementsAre("py3-none-any"));
  EXPECT_THAT(thing.entry_points, ElementsAre(pyspec::EntryPoint{"z", "z.a", "main"}));
  EXPECT_EQ(thing.files.size(), 7);
  EXPECT_EQ(environment.files[thing.files.back().index].path, "share/t.j2");
  EXPECT_THAT(unowned_names(environment), ElementsAre("mine.py", "pyvenv.cfg"));
  EXPECT_EQ(find_file(environment.files, site + "/z/__pycache__/a.cpython-311.pyc"), nullptr);
  EXPECT_THAT(environment.findings, IsEmpty());
}

TEST_F(Scan, NamesWhyAPathIsNoVenv) {
  Scratch other;
  other.write("conda/conda-meta/history", "");
  other.write("project/.venv/pyvenv.cfg", "");
  EXPECT_THAT(refusal(other / "absent").what(), HasSubstr("cannot find"));
  EXPECT_THAT(refusal(other.path()).what(), HasSubstr("no `pyvenv.cfg`"));
  EXPECT_THAT(refusal(other / "conda").what(), HasSubstr("conda environment"));
  EXPECT_THAT(refusal(other / "project").hint(), HasSubstr("project/.venv"));
  EXPECT_THAT(refusal(other / "project/.venv").what(), HasSubstr("names no Python version"));
}

TEST_F(Scan, TakesOnlySupportedPythons) {
  for (const char* config : {"version = 3.7.9", "version = 3.16.0", "version_info = 3.10.1\nimplementation = PyPy"}) {
    venv.write("pyvenv.cfg", config);
    EXPECT_THAT(refusal(venv.path()).what(), HasSubstr("not supported"));
  }
  venv.write("pyvenv.cfg", "home = /a\rversion_info = 3.14\rinclude-system-site-packages = True\r\n");
  venv.write("lib/python3.14t/site-packages/a.py", "");
  EXPECT_TRUE(venv.scan().system_site_packages);
  EXPECT_THAT(venv.scan().site_folders, ElementsAre("lib/python3.14t/site-packages"));
}

TEST_F(Scan, LeavesOutLeftovers) {
  venv.install("~uokka-1.1.4", {{"~uokka/a.py", ""}});
  venv.install("a-2", {});
  venv.write(site + "/a-1.dist-info/REQUESTED", "");
  const Environment environment = venv.scan();
  ASSERT_EQ(environment.distributions.size(), 1);
  EXPECT_EQ(environment.distributions[0].metadata.version, "2");
  EXPECT_THAT(unowned_names(environment), ElementsAre("pyvenv.cfg"));
  EXPECT_EQ(codes_of(environment.findings), std::vector<Code>(3, Code::leftover_folder));
}

TEST_F(Scan, OfTwoDistInfosTakesTheOneThatMatchesTheDisk) {
  venv.install("a-2", {{"a.py", "two"}});
  venv.install("a-1", {{"a.py", "one"}});
  const Environment settled = venv.scan();
  ASSERT_EQ(settled.distributions.size(), 1);
  EXPECT_EQ(settled.distributions[0].metadata.version, "1");
  EXPECT_THAT(codes_of(settled.findings), ElementsAre(Code::stale_dist_info));

  venv.write(site + "/a.py", "neither");
  const Findings findings = venv.scan().findings;
  ASSERT_THAT(codes_of(findings), ElementsAre(Code::duplicate_distribution));
  EXPECT_THAT(findings, testing::Contains(testing::Field(&Finding::level, Level::error)));
  EXPECT_THAT(findings[0].message, testing::AllOf(HasSubstr("a-1.dist-info"), HasSubstr("a-2.dist-info")));
}

TEST_F(Scan, CarriesOnPastOddMetadata) {
  venv.install("a-2.0a1.zest.20141021", {});
  venv.install("b-1", {{"b-1.dist-info/METADATA", "Name: b\nVersion: 1\n\nCaf\xe9"}});
  venv.install("c-3", {{"c-3.dist-info/METADATA", ""}});
  venv.install("d-1", {{"d-1.dist-info/direct_url.json", "{\"url\": \"https://me:secret@"}});
  venv.install("e-1", {{"e.py", ""}});
  fs::remove(venv / site / "e-1.dist-info/RECORD");
  const Environment environment = venv.scan();
  ASSERT_EQ(environment.distributions.size(), 5);
  EXPECT_EQ(environment.distributions[2].metadata.version, "3");
  EXPECT_THAT(unowned_names(environment), ElementsAre("e.py", "pyvenv.cfg"));
  EXPECT_EQ(codes_of(environment.findings), std::vector<Code>(5, Code::invalid_metadata));
  for (const Finding& finding : environment.findings) {
    EXPECT_THAT(finding.message, HasSubstr(site + "/" + finding.package + "-"));
    EXPECT_THAT(finding.message, testing::Not(HasSubstr("secret")));
  }
}

TEST_F(Scan, ReportsOnlyTheRowsThatShouldHaveAFile) {
  venv.install("a-1", {{"a/x.py", ""}},
               "a-1.data/scripts/y,,\na/x.pyc,,\na,,\ngone.py,,\n/etc/a.conf,,\n../../../../b,,\n");
  const Environment environment = venv.scan();
  EXPECT_THAT(environment.distributions.at(0).missing, ElementsAre("gone.py"));
  ASSERT_THAT(codes_of(environment.findings), ElementsAre(Code::missing_files, Code::files_outside_venv));
  EXPECT_THAT(environment.findings[1].message, HasSubstr("2 files"));
}

TEST_F(Scan, ReadsALinkedLib64Once) {
  venv.link("lib64", "lib");
  venv.write(site + "/a.so", "");
  venv.install("a-1", {}, "../../../lib64/python3.11/site-packages/a.so,,\n");
  const Environment environment = venv.scan();
  EXPECT_THAT(environment.site_folders, ElementsAre(site));
  EXPECT_THAT(unowned_names(environment), ElementsAre("lib64", "pyvenv.cfg"));
}

TEST_F(Scan, ReadsARealLib64Too) {
  venv.install("a-1", {});
  venv.install("b-1", {}, {}, "lib64/python3.11/site-packages");
  EXPECT_EQ(venv.scan().distributions.size(), 2);
}

TEST_F(Scan, KeepsInnerLinksAndFollowsOuterOnes) {
  Scratch outside;
  outside.write("folder/m.py", "four");
  fs::create_symlink("m.py", outside / "folder/alias.py");
  venv.write("share/real", "");
  venv.link("etc/inner", fs::canonical(venv / "share/real"));
  venv.link("etc/file", outside / "folder/m.py");
  venv.link("etc/folder", outside / "folder");
  const Environment environment = venv.scan();
  const auto files = environment.files_under("etc");
  ASSERT_EQ(files.size(), 4);
  EXPECT_EQ(read_all(*environment.entry(files[0]).open(), KiB, "file"), "four");
  EXPECT_EQ(files[1].link_target, "m.py");
  EXPECT_EQ(files[2].path, "etc/folder/m.py");
  EXPECT_EQ(files[3].link_target, "../share/real");
  EXPECT_THAT(environment.findings, IsEmpty());
}

TEST_F(Scan, ABorrowedEntryIsTheSameFile) {
  venv.write("share/data", "four");
  const Environment environment = venv.scan();
  const TreeFile& file = environment.files_under("share").front();
  const Entry borrowed = environment.borrowed_entry(file, "there");
  EXPECT_EQ(borrowed.host_path(), environment.host_path(file.path));
  EXPECT_EQ(borrowed.fingerprint, environment.entry(file).fingerprint);
  EXPECT_EQ(read_all(*borrowed.open(), KiB, "file"), "four");
}

TEST_F(Scan, LeavesOutWhatCannotShip) {
  Scratch outside;
  venv.link("broken", outside / "absent");
  venv.link("out", outside.path());
  fs::create_symlink(venv.path(), outside / "back");
  ASSERT_EQ(::mkfifo((venv / "pipe").c_str(), 0600), 0);
  const Environment environment = venv.scan();
  EXPECT_THAT(unowned_names(environment), ElementsAre("pyvenv.cfg"));
  EXPECT_THAT(codes_of(environment.findings), ElementsAre(Code::unshippable_file));
}

TEST_F(Scan, DropsCredentialsFromADirectUrl) {
  const std::map<std::string, std::string> cases{
      {"https://me:p@ss@files.example/a@1.whl?token=t#x", "https://files.example/a@1.whl"},
      {"https://token@git.example/a", "https://git.example/a"},
      {"ssh://git@git.example/a", "ssh://git@git.example/a"}};
  for (const auto& [given, kept] : cases) {
    venv.install("a-1", {{"a-1.dist-info/direct_url.json", R"({"url": ")" + given + "\"}"}});
    EXPECT_EQ(held(venv.scan().distributions.at(0).direct_url).url, kept);
  }
}

/// How many files, as opposed to folders, are opened under `root` while `action` runs.
int count_opened_files(const fs::path& root, const std::function<void()>& action) {
  const File watcher(::inotify_init1(IN_NONBLOCK), "inotify");
  ::inotify_add_watch(watcher.descriptor(), root.c_str(), IN_OPEN);
  for (const auto& child : fs::recursive_directory_iterator(root)) {
    ::inotify_add_watch(watcher.descriptor(), child.path().c_str(), IN_OPEN | IN_ONLYDIR);
  }
  action();
  alignas(inotify_event) std::array<char, 65536> events{};
  const ssize_t size = ::read(watcher.descriptor(), events.data(), events.size());
  int count = 0;
  for (const char* next = events.data(); next - events.data() < size;) {
    const auto* event = reinterpret_cast<const inotify_event*>(next);
    count += (event->mask & IN_ISDIR) == 0 ? 1 : 0;
    next += sizeof(inotify_event) + event->len;
  }
  return count;
}

TEST_F(Scan, OpensNoFileTheSecondTime) {
  venv.install("a-1", {{"../../../bin/a", "#!python\n"}, {"a-1.dist-info/direct_url.json", "{}"}});
  venv.write("bin/a", "#!/venv/bin/python\n");
  Memo memo;
  const auto look = [&] { find_edits(scan(venv.path(), memo, 2), memo, 2); };
  EXPECT_GT(count_opened_files(venv.path(), look), 0);
  EXPECT_EQ(count_opened_files(venv.path(), look), 0);
}

}  // namespace
}  // namespace cswbuild::scanner
