#include "additions/additions.h"

#include "elf_file.h"
#include "venv.h"

namespace cswbuild::additions {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// Additions to an empty venv, on a base of three files.
class Additions : public testing::Test {
 protected:
  Additions() {
    Entries entries;
    for (const char* path : {"etc/motd", "usr/bin/sh", "usr/lib/libc.so.6"}) {
      const fs::path file = scratch.write(fs::path("base") / path, "");
      fs::permissions(file, contains(path, "bin") ? fs::perms::all : fs::perms::owner_read);
      entries.push_back(Entry::file(path, file, held(stat_file(file))));
    }
    layers = {{"base", entries}};
  }

  [[nodiscard]] Added plan(const Request& request) const {
    Memo memo;
    return plan_additions(request, {{}, layers, {}, venv.scan(), {}, {}}, memo, 2);
  }

  static std::vector<std::string> files_of(const Added& added) {
    std::vector<std::string> paths;
    for (const contents::Bundle& bundle : added.bundles) {
      for (const Entry& entry : bundle.entries) {
        if (entry.kind != FileKind::directory) {
          paths.push_back(entry.kind == FileKind::symlink ? entry.path + " -> " + entry.link_target() : entry.path);
        }
      }
    }
    return paths;
  }

  HandmadeVenv venv;
  Scratch scratch;
  std::vector<base::HostLayer> layers;
};

TEST_F(Additions, AFolderKeepsItsInnerLinksAndCopiesWhatOthersLeadTo) {
  scratch.write("data/words", "a");
  scratch.write("data/.git/config", "");
  fs::create_symlink(scratch / "data/words", scratch / "data/inner");
  fs::create_symlink(scratch.write("elsewhere", "b"), scratch / "data/outer");
  fs::create_symlink("absent", scratch / "data/lost");
  const Added added = plan({.files = {{"/srv/data", scratch / "data"}}});
  EXPECT_THAT(files_of(added), ElementsAre("srv/data/inner -> words", "srv/data/outer", "srv/data/words"));
  EXPECT_THAT(codes_of(added.findings), ElementsAre(Code::unshippable_file));
}

TEST_F(Additions, AFileMayReplaceOnlyDataOfTheBase) {
  const std::string source = scratch.write("words", "a");
  EXPECT_THAT(codes_of(plan({.files = {{"/etc/motd", source}}}).findings), ElementsAre(Code::added));
  const std::map<std::string, std::string> refusals{{"/usr/bin/sh", "would replace a program"},
                                                    {"/usr/lib/libc.so.6", "would replace a program or a library"},
                                                    {"/usr/bin", "it has a folder there"},
                                                    {"/etc/motd/a", "`/etc/motd` is a file"},
                                                    {"/opt/cswbuild/bin/python", "collides with the venv"}};
  for (const auto& refusal : refusals) {
    const Error error = error_of([&] { return plan({.files = {{refusal.first, source}}}); });
    EXPECT_THAT(error.what(), HasSubstr(refusal.second));
    EXPECT_EQ(error.failure(), Failure::usage);
  }
}

TEST_F(Additions, TwoSourcesCannotShareAPlace) {
  const Request request{.files = {{"/words", scratch.write("one", "1")}, {"/words", scratch.write("two", "2")}}};
  EXPECT_THAT(error_of([&] { return plan(request); }).what(), HasSubstr("two sources would both be `/words`"));
}

TEST_F(Additions, AVariableWithACredentialIsLeftOutAndNotRepeated) {
  const Added added = plan({.variables = {{"DATA", "https://ann:kq7Zr2xw9@data.example/"}, {"THREADS", "4"}}});
  ASSERT_EQ(added.additions.size(), 1);
  EXPECT_EQ(added.additions[0].name, "THREADS");
  ASSERT_THAT(codes_of(added.findings), ElementsAre(Code::secret_left_out));
  EXPECT_THAT(added.findings[0].message, AllOf(HasSubstr("`DATA`"), Not(HasSubstr("kq7Zr2xw9"))));
}

TEST_F(Additions, OpenMpisDaemonIsToldToDoWithoutSsh) {
  const auto program = [&](const std::string& name) {
    fs::permissions(scratch.write(name, elf_file({})), fs::perms::all);
    return (scratch / name).native();
  };
  const auto launchers = [&](const Request& request) {
    std::vector<std::string> values;
    for (const contents::Addition& addition : plan(request).additions) {
      if (addition.name == "OMPI_MCA_plm") {
        values.push_back(addition.value);
      }
    }
    return values;
  };
  EXPECT_THAT(launchers({.programs = {program("orted")}}), ElementsAre("isolated"));
  EXPECT_THAT(launchers({.programs = {program("orted")}, .variables = {{"OMPI_MCA_plm", "slurm"}}}),
              ElementsAre("slurm"));
  EXPECT_THAT(launchers({.programs = {program("orted"), program("ssh")}}), IsEmpty());
}

}  // namespace
}  // namespace cswbuild::additions
