#include "scanner/edits.h"

#include "venv.h"

namespace cswbuild::scanner {
namespace {

Edits edits_in(const HandmadeVenv& venv) {
  Memo memo;
  return find_edits(venv.scan(), memo, 2);
}

TEST(FindEdits, ReportsAnEditThatKeepsTheSize) {
  HandmadeVenv venv;
  venv.install("a-1", {{"a/x.py", "1"}, {"a/y.py", "1"}});
  EXPECT_EQ(edits_in(venv), Edits());
  venv.write(HandmadeVenv::site + "/a/y.py", "2");
  EXPECT_EQ(edits_in(venv), (Edits{{"a", {"a/y.py"}}}));
  EXPECT_THAT(describe_edits(edits_in(venv)).at(0).message, testing::HasSubstr("`a/y.py`"));
}

TEST(FindEdits, TellsARewrittenShebangFromAnEdit) {
  HandmadeVenv venv;
  venv.install("a-1", {{"../../../bin/a", "#!python\nrun()\n"}});
  venv.write("bin/a", "#!/venv/bin/python3\nrun()\n");
  EXPECT_EQ(edits_in(venv), Edits());
  venv.write("bin/a", "#!/venv/bin/python3\nwalk()\n");
  EXPECT_EQ(edits_in(venv), (Edits{{"a", {"../../../bin/a"}}}));
}

TEST(FindEdits, TellsADistributorsPatchToPipFromAnEdit) {
  HandmadeVenv venv;
  const fs::path file = venv.write(HandmadeVenv::site + "/pip/_vendor/a.py", "patched");
  venv.install("pip-23", {}, HandmadeVenv::row("pip/_vendor/a.py", "upstream"));
  EXPECT_EQ(edits_in(venv), Edits());
  fs::last_write_time(file, fs::last_write_time(file) + std::chrono::hours(1));
  EXPECT_EQ(edits_in(venv), (Edits{{"pip", {"pip/_vendor/a.py"}}}));
}

TEST(FindEdits, TellsAConflictFromAnEdit) {
  HandmadeVenv venv;
  venv.install("a-1", {{"cv2.py", "a"}, {"same.py", ""}});
  venv.install("b-1", {{"cv2.py", "b"}});
  venv.install("c-1", {{"same.py", ""}});
  EXPECT_EQ(edits_in(venv), Edits());
  EXPECT_THAT(codes_of(venv.scan().findings), testing::ElementsAre(Code::conflicting_files));
  venv.write(HandmadeVenv::site + "/cv2.py", "mine");
  EXPECT_EQ(edits_in(venv), (Edits{{"a", {"cv2.py"}}, {"b", {"cv2.py"}}}));
}

}  // namespace
}  // namespace cswbuild::scanner
