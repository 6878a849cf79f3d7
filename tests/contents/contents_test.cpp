#include "contents/contents.h"

#include "contents/entries.h"
#include "contents/select.h"
#include "support/process.h"
#include "venv.h"

namespace cswbuild::contents {
namespace {

/// The contents of a venv, with every entry read.
struct Shipment {
  explicit Shipment(const HandmadeVenv& venv) : environment(venv.scan()) {
    Memo memo;
    contents = select_contents(environment, {"/usr/bin/python3.11", "/usr/lib/python3/dist-packages"}, memo, 2);
    for (const Bundle& bundle : contents.bundles) {
      EXPECT_TRUE(std::ranges::is_sorted(bundle.entries, {}, &Entry::path));
      for (const Entry& entry : bundle.entries) {
        if (entry.kind == FileKind::directory) {
          continue;
        }
        const std::string path(relative_to(entry.path, image_prefix).value_or(entry.path));
        const bool is_link = entry.kind == FileKind::symlink;
        EXPECT_TRUE(
            texts.emplace(path, is_link ? "-> " + entry.link_target() : read_all(*entry.open(), MiB, path)).second);
        fingerprints[path] = entry.fingerprint;
      }
    }
  }

  scanner::Environment environment;
  Contents contents;
  std::map<std::string, std::string> texts;
  std::map<std::string, Fingerprint> fingerprints;
};

class SelectContents : public testing::Test {
 protected:
  static std::string shebang_of(const HandmadeVenv& owner) { return "#!" + (owner / "bin/python").string(); }

  /// One wheel, with the traces of the installer that is given in `notes` and `launcher`.
  static void install_tool(HandmadeVenv& owner, const std::string& launcher, HandmadeVenv::Files notes = {}) {
    notes.insert({{"tool.py", "code"},
                  {"tool-1.dist-info/entry_points.txt", "[console_scripts]\ntool = tool:main\n"},
                  {"../../../bin/tool", shebang_of(owner) + "\nfrom tool import main\n" + launcher},
                  {"../../../bin/plain", shebang_of(owner) + " -u\nplain()\n"}});
    owner.install("tool-1", notes);
  }

  HandmadeVenv venv;
  const std::string site = HandmadeVenv::site;
};

TEST_F(SelectContents, IsTheSameForAnyPathAndInstaller) {
  install_tool(venv, "import re\n",
               {{"tool-1.dist-info/INSTALLER", "pip\n"},
                {"tool-1.dist-info/REQUESTED", ""},
                {"tool-1.dist-info/direct_url.json", R"({"url": "file:///home/a/tool.whl", "archive_info": {}})"},
                {"__pycache__/tool.cpython-311.pyc", "pyc"}});
  venv.link("lib64", "lib");
  HandmadeVenv other;
  install_tool(other, "import sys\n", {{"tool-1.dist-info/INSTALLER", "uv"}, {"tool-1.dist-info/uv_cache.json", "{}"}});
  for (const char* name :
       {"CACHEDIR.TAG", ".gitignore", ".lock", "pip.conf", "uv.toml", "bin/activate.fish", "bin/python3"}) {
    other.write(name, "host");
  }
  other.write(site + "/_virtualenv.pth", "import _virtualenv");
  EXPECT_EQ(Shipment(venv).texts, Shipment(other).texts);
}

TEST_F(SelectContents, RepointsScripts) {
  install_tool(venv, "");
  venv.write("bin/activate-completion", "#!/usr/bin/python3\n");
  Shipment shipment(venv);
  EXPECT_EQ(shipment.texts["bin/tool"], pyspec::launcher_script({"tool", "tool", "main"}, "/opt/cswbuild/bin/python"));
  EXPECT_EQ(shipment.texts["bin/plain"], "#!/opt/cswbuild/bin/python -u\nplain()\n");
  EXPECT_EQ(shipment.texts["bin/activate-completion"], "#!/usr/bin/python3\n");
}

TEST_F(SelectContents, RepointsTheScriptsOfAMovedVenv) {
  install_tool(venv, "");
  HandmadeVenv moved;
  fs::rename(venv / "bin", moved / "bin");
  fs::rename(venv / "lib", moved / "lib");
  fs::remove(venv / "pyvenv.cfg");
  EXPECT_EQ(Shipment(moved).texts["bin/plain"], "#!/opt/cswbuild/bin/python -u\nplain()\n");
}

TEST_F(SelectContents, RepointsAShebangWithUnquotedSpaces) {
  Scratch links;
  fs::create_symlink(venv.path(), links / "my  venv");
  venv.write("bin/a", "#!" + (links / "my  venv/bin/python3").string() + " -u\nrun()\n");
  EXPECT_EQ(Shipment(venv).texts["bin/a"], "#!/opt/cswbuild/bin/python -u\nrun()\n");
}

TEST_F(SelectContents, KeepsAnEditToALauncher) {
  install_tool(venv, "");
  venv.write("bin/tool", shebang_of(venv) + "\nfrom tool import main\nmine()\n");
  EXPECT_EQ(Shipment(venv).texts["bin/tool"], "#!/opt/cswbuild/bin/python\nfrom tool import main\nmine()\n");
}

TEST_F(SelectContents, RewritesRecordAndKeepsTheHashOfAnEditedFile) {
  install_tool(venv, "");
  venv.write(site + "/tool.py", "edited");
  Shipment shipment(venv);
  EXPECT_EQ(shipment.texts[site + "/tool.py"], "edited");
  std::string expected;
  for (const char* path :
       {"../../../bin/plain", "../../../bin/tool", "tool-1.dist-info/INSTALLER", "tool-1.dist-info/METADATA"}) {
    expected += HandmadeVenv::row(path, shipment.texts[join_path(site, path)]);
  }
  const std::string entry_points = "tool-1.dist-info/entry_points.txt";
  expected +=
      "tool-1.dist-info/RECORD,,\n" + HandmadeVenv::row(entry_points, shipment.texts[site + "/" + entry_points]);
  EXPECT_EQ(pyspec::parse_record(shipment.texts[site + "/tool-1.dist-info/RECORD"]),
            pyspec::parse_record(expected + HandmadeVenv::row("tool.py", "code")));
}

TEST_F(SelectContents, RecordsFingerprintFollowsItsBytes) {
  const std::string record = site + "/tool-1.dist-info/RECORD";
  install_tool(venv, "");
  const Fingerprint before = Shipment(venv).fingerprints.at(record);
  EXPECT_EQ(Shipment(venv).fingerprints.at(record), before);
  fs::remove(venv / site / "tool.py");
  EXPECT_NE(Shipment(venv).fingerprints.at(record), before);
}

TEST_F(SelectContents, ShipsADirectUrlWithoutItsPassword) {
  venv.install("a-1", {{"a-1.dist-info/direct_url.json",
                        R"({"url": "https://me:pw@git.example/a", "vcs_info": {"vcs": "git", "commit_id": "c0"}})"}});
  EXPECT_EQ(Shipment(venv).texts[site + "/a-1.dist-info/direct_url.json"],
            R"({"url":"https://git.example/a","vcs_info":{"commit_id":"c0","vcs":"git"}})");
}

TEST_F(SelectContents, RepointsPathFilesAndWarnsOfWhatStaysBehind) {
  const Scratch source;
  const std::string rest = "\nrelative\nimport os\n" + source.path().string() + "\n";
  venv.install("a-1", {{"a.pth", (venv / "share/a").string() + rest}});
  Shipment shipment(venv);
  EXPECT_EQ(shipment.texts[site + "/a.pth"], "/opt/cswbuild/share/a" + rest);
  EXPECT_THAT(codes_of(shipment.contents.findings), testing::ElementsAre(Code::dangling_path));
}

TEST_F(SelectContents, ASharedFileShipsOnceWithItsFirstOwner) {
  venv.install("a-1", {{"one.py", ""}});
  venv.install("b-1", {{"google/b.py", ""}});
  venv.install("c-1", {{"two.py", ""}, {"google/c.py", ""}});
  venv.install("d-1", {{"one.py", ""}, {"two.py", ""}});
  venv.install("pip-1", {});
  venv.install("wheel-1", {});
  venv.write(site + "/mine.py", "");
  const Shipment shipment(venv);
  std::vector<std::pair<Bundle::Kind, std::vector<std::string>>> bundles;
  bundles.reserve(shipment.contents.bundles.size());
  for (const Bundle& bundle : shipment.contents.bundles) {
    bundles.emplace_back(bundle.kind, bundle.packages);
  }
  using enum Bundle::Kind;
  EXPECT_EQ(bundles, (decltype(bundles){{package, {"a"}},
                                        {package, {"b"}},
                                        {package, {"c"}},
                                        {package, {"d"}},
                                        {scaffolding, {"pip", "wheel"}},
                                        {unowned, {}}}));
  const auto ships = [&](std::size_t bundle, const std::string& name) {
    return find_entry(shipment.contents.bundles.at(bundle).entries, under_prefix(site + "/" + name)) != nullptr;
  };
  EXPECT_THAT((std::array{ships(0, "one.py"), ships(2, "two.py"), ships(3, "one.py"), ships(3, "two.py")}),
              testing::ElementsAre(true, true, false, false));
}

TEST_F(SelectContents, MakesAVenvOfTheBasesPython) {
  Shipment shipment(venv);
  EXPECT_EQ(shipment.texts["pyvenv.cfg"], "home = /usr/bin\ninclude-system-site-packages = true\nversion = 3.11\n");
  EXPECT_EQ(shipment.texts["bin/python"], "-> /usr/bin/python3.11");
  EXPECT_EQ(shipment.texts["bin/python3.11"], "-> python");
  EXPECT_EQ(shipment.texts["lib64"], "-> lib");
  venv.install("a-1", {}, {}, "lib64/python3.11/site-packages");
  EXPECT_FALSE(Shipment(venv).texts.contains("lib64"));
}

TEST_F(SelectContents, TheHookPutsTheVenvBetweenTheStandardLibraryAndTheBase) {
  venv.write(site + "/more.pth", "more\n");
  venv.write(site + "/more/a.py", "");
  const std::string hook = Shipment(venv).texts.at("usr/lib/python3/dist-packages/00-cswbuild.pth");
  Scratch base;
  base.write("00-cswbuild.pth", replace_all(hook, "/opt/cswbuild", venv.path().string()));
  const auto result = run({"python3", "-I", "-S", "-c", R"(
import site, sys
stdlib = list(sys.path)
sys.path.append(site.getsitepackages()[0])
site.addsitedir(sys.argv[1])
site.addsitedir(sys.argv[1])
assert sys.path[:len(stdlib)] == stdlib and sys.path[-2] == site.getsitepackages()[0], sys.path
print(*sys.path[len(stdlib):-2])
)",
                           base.path()});
  EXPECT_EQ(result.errors, "");
  EXPECT_EQ(result.output, fmt::format("{0} {0}/more\n", (venv / site).string()));
}

}  // namespace
}  // namespace cswbuild::contents
