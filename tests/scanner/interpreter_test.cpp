#include "scanner/interpreter.h"

#include "support/process.h"
#include "venv.h"

namespace cswbuild::scanner {
namespace {

Interpreter probe_new_venv(const fs::path& venv, const std::string& method) {
  EXPECT_EQ(run({"python3", "-m", "venv", "--without-pip", method, venv}).status, 0);
  Memo memo;
  const Environment environment = scan(venv, memo, 1);
  write_file(venv / environment.site_folders.at(0) / "stop.pth", "import os; os._exit(9)\n");
  return probe_interpreter(environment, memo);
}

std::string probe_refusal(const HandmadeVenv& venv) {
  Memo memo;
  const Error error = error_of([&] { probe_interpreter(venv.scan(), memo); });
  EXPECT_EQ(error.failure(), Failure::usage);
  return error.what();
}

void link_shell_script(HandmadeVenv& venv, Scratch& home, const std::string& body) {
  fs::permissions(home.write("python", "#!/bin/sh\n" + body), fs::perms::owner_all);
  venv.link("bin/python", home / "python");
}

TEST(ProbeInterpreter, FindsTheRealPythonBehindLinksAndCopies) {
  const Scratch scratch;
  const Interpreter linked = probe_new_venv(scratch / "linked", "--symlinks");
  EXPECT_FALSE(fs::is_symlink(linked.executable));
  EXPECT_TRUE(fs::exists(linked.stdlib / "os.py"));
  EXPECT_TRUE(fs::is_directory(linked.extension_folder));
  EXPECT_EQ(linked.cache_tag, fmt::format("cpython-3{}", linked.target.python.minor));
  EXPECT_EQ(linked.magic >> 16, 0x0a0d);
  EXPECT_TRUE(linked.target.glibc);
  EXPECT_EQ(probe_new_venv(scratch / "copied", "--copies").executable, linked.executable);
}

TEST(ProbeInterpreter, RunsPythonOnce) {
  Scratch home;
  HandmadeVenv venv;
  link_shell_script(venv, home, "echo >> \"$0.runs\"\nexec python3 \"$@\"\n");
  venv.write("pyvenv.cfg", "version = " + run({"python3", "-c", "import sys; print(sys.version.split()[0])"}).output);
  Memo memo;
  const Environment environment = venv.scan();
  EXPECT_EQ(probe_interpreter(environment, memo).target, probe_interpreter(environment, memo).target);
  EXPECT_EQ(read_file(home / "python.runs", KiB), "\n");

  Environment older = environment;
  older.python = {3, 0};
  EXPECT_THAT(error_of([&] { probe_interpreter(older, memo); }).what(), testing::HasSubstr("made for Python 3.0"));
}

TEST(ProbeInterpreter, SaysWhenPythonIsGone) {
  HandmadeVenv venv;
  venv.link("bin/python", "/nowhere/bin/python3");
  EXPECT_THAT(probe_refusal(venv), testing::HasSubstr("`/nowhere/bin` has no `python3.11`"));
}

TEST(ProbeInterpreter, PassesOnWhyPythonFails) {
  Scratch home;
  HandmadeVenv venv;
  link_shell_script(venv, home, "echo no libpython >&2\nexit 127\n");
  EXPECT_THAT(probe_refusal(venv), testing::HasSubstr("status 127: no libpython"));
}

}  // namespace
}  // namespace cswbuild::scanner
