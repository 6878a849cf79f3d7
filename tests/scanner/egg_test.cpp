#include "scanner/egg.h"

#include "support/archive/writer.h"
#include "venv.h"

namespace cswbuild::scanner {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Eggs : public testing::Test {
 protected:
  void put(const std::string& name, const std::string& text = {}) { venv.write(HandmadeVenv::site + "/" + name, text); }

  /// The files of the one distribution, which must be `old` 1.2.
  std::vector<std::string> owned() {
    environment = venv.scan();
    EXPECT_EQ(environment.distributions.size(), 1);
    const Distribution& old = environment.distributions.at(0);
    EXPECT_EQ(old.name + " " + old.metadata.version, "old 1.2");
    std::vector<std::string> paths;
    std::ranges::transform(old.files, std::back_inserter(paths), [](const OwnedFile& file) { return file.row.path; });
    return paths;
  }

  const std::string pkg_info = "Name: Old\nVersion: 1.2\n";
  HandmadeVenv venv;
  Environment environment;
};

TEST_F(Eggs, OwnWhatPipListed) {
  put("Old.egg-info/PKG-INFO", pkg_info);
  put("Old.egg-info/requires.txt", "six\n");
  put("Old.egg-info/installed-files.txt", "../a.py\n../__pycache__/a.pyc\n../../../../bin/old\n../gone.py\n./\n");
  put("a.py");
  venv.write("bin/old", "");
  EXPECT_THAT(owned(), ElementsAre("../../../bin/old", "Old.egg-info/PKG-INFO", "Old.egg-info/installed-files.txt",
                                   "Old.egg-info/requires.txt", "a.py"));
  EXPECT_THAT(environment.distributions[0].missing, ElementsAre("gone.py"));
  EXPECT_THAT(environment.distributions[0].metadata.requires_dist, ElementsAre("six"));
}

TEST_F(Eggs, WithoutAListOwnTheirTopModulesButNoNamespace) {
  put("Old.egg-info/PKG-INFO", pkg_info);
  put("Old.egg-info/top_level.txt", "a\nshared\n");
  put("a/__init__.py");
  put("shared/other.py");
  EXPECT_THAT(owned(), ElementsAre("Old.egg-info/PKG-INFO", "Old.egg-info/top_level.txt", "a/__init__.py"));
}

TEST_F(Eggs, MayBeOneFile) {
  put("Old.egg-info", pkg_info);
  put("Old.py");
  EXPECT_THAT(owned(), ElementsAre("Old.egg-info", "Old.py"));
}

TEST_F(Eggs, CountOnlyOnPythonsPath) {
  put("Old-1.1.egg/EGG-INFO/PKG-INFO", "Name: Old\nVersion: 1.1\n");
  put("Old-1.2.egg/EGG-INFO/PKG-INFO", pkg_info);
  put("easy-install.pth", "./Old-1.2.egg\n");
  EXPECT_THAT(owned(), ElementsAre("Old-1.2.egg/EGG-INFO/PKG-INFO"));
  EXPECT_THAT(environment.findings, IsEmpty());
}

TEST_F(Eggs, MayBeZipped) {
  std::string bytes;
  ArchiveWriter zip(ArchiveWriter::Format::zip, [&](std::string_view piece) { bytes += piece; });
  zip.add({.path = "EGG-INFO/PKG-INFO", .size = pkg_info.size()}, *open_bytes(pkg_info));
  zip.finish();
  put("Old-1.2.egg", bytes);
  put("easy-install.pth", "./Old-1.2.egg\n");
  EXPECT_THAT(owned(), ElementsAre("Old-1.2.egg"));
}

TEST_F(Eggs, ThatAreLinkedPassOverCommentsAmongTheirRequirements) {
  const Scratch project;
  project.write("Old.egg-info/PKG-INFO", pkg_info);
  project.write("Old.egg-info/requires.txt", "# note\nsix\n \n");
  put("Old.egg-link", project.path().native() + "\n.");
  EXPECT_THAT(owned(), ElementsAre("Old.egg-link"));
  EXPECT_THAT(environment.distributions[0].metadata.requires_dist, ElementsAre("six"));
}

TEST_F(Eggs, YieldToADistInfo) {
  venv.install("old-1.2", {{"carried.egg-info/PKG-INFO", "Name: carried\nVersion: 1\n"}});
  put("Old.egg-info", "Name: Old\nVersion: 1.1\n");
  EXPECT_EQ(owned().size(), 3);
  EXPECT_THAT(codes_of(environment.findings), ElementsAre(Code::stale_dist_info));
}

TEST_F(Eggs, ShipUnownedWhenDamaged) {
  put("Old.egg", "no zip");
  put("easy-install.pth", "./Old.egg\n");
  environment = venv.scan();
  EXPECT_EQ(environment.unowned.size(), 3);
  EXPECT_THAT(codes_of(environment.findings), ElementsAre(Code::invalid_metadata));
}

TEST(ParseEggRequirements, TurnsSectionsIntoMarkers) {
  EXPECT_THAT(parse_egg_requirements("a>=1\n\n[:os_name=='nt']\nb\n[x]\n# note\nc\n[y:os_name=='nt']\nd\n"),
              ElementsAre("a>=1", "b ; os_name=='nt'", "c ; extra == \"x\"", "d ; (os_name=='nt') and extra == \"y\""));
}

}  // namespace
}  // namespace cswbuild::scanner
