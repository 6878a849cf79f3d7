#include "elf/loader.h"

#include <elf.h>

#include "elf/library_folders.h"
#include "scratch.h"

namespace cswbuild::elf {
namespace {

class LoaderSearch : public testing::Test {
 protected:
  /// Where `name` comes from once `/bin/app` has opened `/ext/e.so`.
  std::string source_of(const std::string& name) {
    LibraryView view(tree);
    Loader loader(view, {.library_path = {"relative", "/env"}, .system = {"/lib"}});
    const LinkMap process = loader.open(loader.start("/bin/app"), "/ext/e.so");
    const LoadedObject* found = process.find(name);
    return found != nullptr ? found->real_path : "missing " + process.missing.at(0).name;
  }

  LibraryTree tree{.files = {{"/bin/app", {}}, {"/ext/e.so", {.needed = {"a"}}}}};
  ElfFacts& program = tree.files["/bin/app"];
  ElfFacts& extension = tree.files["/ext/e.so"];
};

TEST_F(LoaderSearch, RpathComesBeforeTheVariableAndRunpathAfterIt) {
  tree.files.insert({{"/own/a", {}}, {"/env/a", {}}, {"/lib/a", {}}});
  extension.rpath = {"${ORIGIN}/../own"};
  EXPECT_EQ(source_of("a"), "/own/a");
  extension.runpath = std::exchange(extension.rpath, {});
  EXPECT_EQ(source_of("a"), "/env/a");
  tree.files.erase("/env/a");
  EXPECT_EQ(source_of("a"), "/own/a");
  tree.files.erase("/own/a");
  EXPECT_EQ(source_of("a"), "/lib/a");
}

TEST_F(LoaderSearch, RpathIsInheritedAndRunpathIsNot) {
  tree.files.insert({{"/own/a", {.needed = {"b"}}}, {"/own/b", {}}});
  program.rpath = {"/own"};
  EXPECT_EQ(source_of("b"), "/own/b");
  extension.runpath = {{"/own"}};
  program.rpath.clear();
  EXPECT_EQ(source_of("b"), "missing b");
}

TEST_F(LoaderSearch, ALoadedLibraryAnswersToItsSoname) {
  tree.files.insert({{"/own/a", {.needed = {"a"}}}, {"/lib/a", {}}});
  program.needed = {"/own/a"};
  tree.files["/own/a"].soname = "a";
  EXPECT_EQ(source_of("a"), "/own/a");
}

TEST_F(LoaderSearch, PassesOverOtherMachinesAndLinksInACircle) {
  tree.files.insert({{"/env/a", {.words = {.is_64_bit = false}}}, {"/usr/lib/a.1", {}}});
  tree.links = {{"/lib", "../../usr/lib"}, {"/usr/lib/a", "a.1"}, {"/loop", "/loop/x"}};
  extension.rpath = {"/loop"};
  EXPECT_EQ(source_of("a"), "/usr/lib/a.1");
}

TEST_F(LoaderSearch, TakesTheBuildForTheOldestCpuWhereGlibcLooksForOne) {
  program.machine = extension.machine = EM_X86_64;
  const ElfFacts library{.machine = EM_X86_64};
  tree.files.insert({{"/lib/libc.so.6", library}, {"/own/lib/glibc-hwcaps/x86-64-v4/a", library}});
  extension.rpath = {"/own/${LIB}", "/$PLATFORM"};
  EXPECT_EQ(source_of("a"), "missing a");
  tree.files["/lib/libc.so.6"].versions_defined = {"GLIBC_2.33"};
  for (const char* path :
       {"/own/lib/glibc-hwcaps/x86-64-v4/a", "/x86_64/a", "/own/lib/glibc-hwcaps/x86-64-v2/a", "/own/lib/a"}) {
    tree.files[path] = library;
    EXPECT_EQ(source_of("a"), path);
  }
}

TEST(LibraryFolders, FollowIncludesButNotForEver) {
  const auto folders = configured_library_folders([](const std::string& pattern) -> std::vector<std::string> {
    return {pattern == "/etc/d/*.conf" ? "/two # note\n" : "# /no\n/one\ninclude d/*.conf ld.so.conf\nhwcap 1 x"};
  });
  EXPECT_THAT(std::vector(folders.begin(), folders.begin() + 3), testing::ElementsAre("/one", "/two", "/one"));
  EXPECT_LE(folders.size(), 65);
}

}  // namespace
}  // namespace cswbuild::elf
