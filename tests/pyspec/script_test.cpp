#include "pyspec/script.h"

#include <gtest/gtest.h>

#include "pieces.h"

namespace cswbuild::pyspec {
namespace {

std::string shebang_parts(const std::string& script) {
  const auto shebang = parse_shebang(script);
  return shebang ? shebang->interpreter + "|" + std::string(shebang->arguments) + "|" + std::string(shebang->body) : "";
}

std::string trampoline(const std::string& command) {
  return "#!/bin/sh\n'''exec' " + command + " \"$0\" \"$@\"\n' '''\nbody\n";
}

TEST(Shebang, ReadsAPlainLine) {
  EXPECT_EQ(shebang_parts("#!/v/bin/python\nbody\n"), "/v/bin/python||body\n");
  EXPECT_EQ(shebang_parts("#! /usr/bin/env python3 -u\r\nbody"), "/usr/bin/env|python3 -u|body");
  EXPECT_EQ(shebang_parts("#!/bin/sh\necho\n"), "/bin/sh||echo\n");
  EXPECT_EQ(shebang_parts("#!\n"), "");
  EXPECT_EQ(shebang_parts("import os\n"), "");
}

TEST(Shebang, ReadsTheTrampolinesOfPipAndUv) {
  EXPECT_EQ(shebang_parts(trampoline("/long/python")), "/long/python||body\n");
  EXPECT_EQ(shebang_parts(trampoline("\"/my venv/python\" -u")), "/my venv/python|-u|body\n");
  EXPECT_EQ(shebang_parts(trampoline(R"('/it'"'"'s here/python')")), "/it's here/python||body\n");
  EXPECT_EQ(shebang_parts(trampoline(R"('/it'\''s here/python')")), "/it's here/python||body\n");
  EXPECT_EQ(shebang_parts(trampoline(R"sh("$(dirname -- "$(realpath -- "$0")")"/'python')sh")), "python||body\n");
}

TEST(Shebang, ABrokenTrampolineIsAShellScript) {
  EXPECT_TRUE(shebang_parts(trampoline("'/open")).starts_with("/bin/sh||'''exec'"));
}

TEST(Shebang, AnyQuotedPathComesBack) {
  for (const std::string& path : texts_from({"a", " ", "/", "\"", "$0", "\\", "\t"})) {
    ASSERT_EQ(shebang_parts(trampoline("'/" + path + "'")), "/" + path + "||body\n");
  }
}

TEST(EntryPoints, AreOnlyTheLaunchableScripts) {
  const std::vector<EntryPoint> expected{{"black", "black.main", "cli"}, {"a-b.c", "m", "App.run"}};
  EXPECT_EQ(parse_entry_points("[console_scripts]\n#off = m:f\nblack = black.main : cli [d]\n../up = m:f\nbare = m\n"
                               "code = m:f;g\nword = m:class\n[plugins]\np = m:f\n[gui_scripts]\r\na-b.c=m:App.run"),
            expected);
}

TEST(Launcher, CallsTheEntryPoint) {
  EXPECT_EQ(launcher_script({"x", "a.b", "App.run"}, "/v/python"),
            "#!/v/python\nimport sys\nfrom a.b import App\nif __name__ == \"__main__\":\n    sys.exit(App.run())\n");
  EXPECT_NE(refusal([] { launcher_script({"x", "m", "f"}, "/v/python\nprint()"); }), "");
}

TEST(Launcher, IsKnownByItsBodyUntilThatIsEdited) {
  const std::string script = launcher_script({"x", "a.b", "App.run"}, "/v/python");
  const std::string body = script.substr(script.find('\n') + 1);
  EXPECT_TRUE(is_launcher_body(body));
  for (const std::string& edited : {"import os\n" + body, body + "print()\n", body.substr(1), std::string()}) {
    EXPECT_FALSE(is_launcher_body(edited)) << edited;
  }
}

TEST(Shebang, ReadsBackAsItWasFormatted) {
  const std::string long_name(130, 'v');
  for (const std::string& folder : texts_from({"/", "v", " ", "$", "#", "\u00e9", long_name}, 4)) {
    const Shebang script{folder + "python", folder.size() % 2 == 0 ? "" : "-u", "print()\n"};
    const std::string text = format_script(script);
    const auto read = parse_shebang(text);
    ASSERT_TRUE(read && read->interpreter == script.interpreter && read->arguments == script.arguments &&
                read->body == script.body)
        << text;
  }
}

TEST(Launcher, HoldsNothingButIdentifiers) {
  for (const std::string& text : texts_from({"q", "_", "q.q", ";", "\n", " ", "(", "#"}, 3)) {
    const bool plain = !text.empty() && text.find_first_of(";\n (#") == std::string::npos;
    ASSERT_EQ(refusal([&] { launcher_script({"x", text, "f"}, "/p"); }).empty(), plain) << text;
    ASSERT_EQ(refusal([&] { launcher_script({"x", "m", text}, "/p"); }).empty(), plain) << text;
  }
}

}  // namespace
}  // namespace cswbuild::pyspec
