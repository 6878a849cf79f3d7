#include "cli/run.h"

#include "account.h"
#include "cli/report/render.h"
#include "cli/report/report.h"
#include "cli/report/status.h"
#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/text/json.h"

namespace cswbuild::cli {
namespace {

using testing::HasSubstr;

class Program : public Account {
 protected:
  int call(const Words& words) {
    output.clear();
    messages.clear();
    return cli::run(words, streams);
  }

  /// With one package, whose file was edited, and one stray file.
  std::string make_venv_without_python() {
    const std::string site = "venv/lib/python3.11/site-packages/";
    home.write("venv/pyvenv.cfg", "home = /absent\nversion = 3.11.2\n");
    home.write(site + "tiny.py", "edited\n");
    home.write(site + "stray\x1b[2J\xff.txt", "");
    home.write(site + "Tiny-1.0.dist-info/METADATA", "Name: Tiny\nVersion: 1.0\n");
    home.write(site + "Tiny-1.0.dist-info/RECORD", "tiny.py,sha256=" + to_base64url(sha256("")) + ",0\n");
    return home / "venv";
  }

  [[nodiscard]] Json json() const { return parse_json(output, "the output"); }

  std::string output;
  std::string messages;
  Streams streams{.output = [this](std::string_view text) { output += text; },
                  .messages = [this](std::string_view text) { messages += text; }};
};

TEST_F(Program, HelpAndVersionWorkWhateverTheSettings) {
  user_file("][");
  EXPECT_EQ(call({"--version"}), 0);
  EXPECT_THAT(output, testing::MatchesRegex("cswbuild [0-9.]+\n"));
  EXPECT_EQ(call({"-h"}), 0);
  EXPECT_THAT(output, HasSubstr("Commands"));
  EXPECT_EQ(call({"help", "scan"}), 0);
  EXPECT_THAT(output, HasSubstr("Usage: cswbuild scan"));
  EXPECT_EQ(messages, "");
}

TEST_F(Program, AWrongCallLeavesTheOutputEmpty) {
  EXPECT_EQ(call({"--ofline"}), 2);
  EXPECT_EQ(output, "");
  EXPECT_EQ(messages, "error[usage]: there is no option `--ofline`\n  hint: did you mean `--offline`?\n");
}

TEST_F(Program, AWrongCallIsJsonHoweverThatWasAsked) {
  EXPECT_EQ(call({"--\xff", "--json"}), 2);
  EXPECT_EQ(json()["schema"], 1);
  EXPECT_EQ(json()["findings"][0]["code"], "usage");
  user_file("][");
  site_file("json: true");
  EXPECT_EQ(call({}), 2);
  EXPECT_EQ(json()["findings"][0]["code"], "malformed");
  EXPECT_EQ(call({"--no-json"}), 2);
  EXPECT_EQ(output, "");
}

TEST_F(Program, ALostResultIsAFailure) {
  streams.output = [](std::string_view) { throw std::runtime_error("no room"); };
  EXPECT_EQ(call({"--version"}), 1);
  EXPECT_THAT(messages, HasSubstr("no room"));
}

TEST_F(Program, ScanNeedsNoInterpreter) {
  EXPECT_EQ(call({"scan", "--venv", make_venv_without_python()}), 0);
  EXPECT_THAT(output,
              testing::StartsWith("Name  Version  Files  Size  Notes\ntiny  1.0          3  92 B  1 file modified\n"));
  EXPECT_THAT(output, HasSubstr("stray\\x1b[2J\\xff.txt\n"));
  EXPECT_THAT(messages, HasSubstr("warning[modified-files]: tiny: "));

  EXPECT_EQ(call({"scan", "--venv", home / "venv", "--json", "-q"}), 0);
  EXPECT_EQ(json()["packages"], R"([{"name": "tiny", "version": "1.0", "origin": "unchecked", "source": "venv",
                                     "place": "venv", "files": 3, "size": 92, "modified": ["tiny.py"]}])"_json);
  EXPECT_EQ(messages, "");
}

TEST_F(Program, ScanLeavesOutWhatIsExcluded) {
  EXPECT_EQ(call({"scan", "--venv", make_venv_without_python(), "--json", "--exclude", "Tiny", "--exclude", "x"}), 0);
  EXPECT_EQ(json()["packages"], Json::array());
  EXPECT_THAT(json()["unowned"].dump(), testing::Not(HasSubstr("tiny.py")));
  EXPECT_THAT(messages, HasSubstr("`x` is excluded, but is not in the venv"));
  EXPECT_THAT(messages, testing::Not(HasSubstr("modified-files")));
}

TEST_F(Program, TheStrongerOfQuietAndVerboseWins) {
  set("CSWBUILD_QUIET", "1");
  EXPECT_EQ(call({"scan", "--venv", make_venv_without_python(), "-v"}), 0);
  EXPECT_THAT(messages, HasSubstr("scanning the venv took "));
}

TEST_F(Program, AFailedBuildReportsHowFarItGotAndKeepsWhatItLearnt) {
  EXPECT_EQ(call({"--venv", make_venv_without_python(), "--json", "--offline"}), 2);
  EXPECT_EQ(json()["packages"][0]["name"], "tiny");
  EXPECT_EQ(json()["findings"].back()["level"], "error");
  EXPECT_FALSE(json().contains("image"));
  EXPECT_FALSE(fs::is_empty(home / ".cache/cswbuild"));
  EXPECT_FALSE(fs::exists(home / ".local"));
}

TEST_F(Program, TheLiveLineFitsTheTerminalAndGivesWayToMessages) {
  streams.columns = [] { return 6; };
  Console console(streams, Verbosity::normal);
  console.set_live_line("packing");
  console.say("done");
  console.say("detail", Verbosity::verbose);
  console.set_live_line({});
  EXPECT_EQ(messages, "packi\r\x1b[Kdone\n");
}

TEST(Render, SpellsOutWhatCouldSteerATerminal) {
  EXPECT_EQ(printable("café 日本 \xf0\x9f\x90\x8d"), "café 日本 \xf0\x9f\x90\x8d");
  EXPECT_EQ(printable("a\nerror\r\x7f"), R"(a\nerror\x0d\x7f)");
  EXPECT_EQ(printable("\xc2\x9b \xe2\x80\xa8"), R"(\xc2\x9b \xe2\x80\xa8)");
  EXPECT_EQ(printable("\xe2\x81\xa6\xe2\x81\xa9"), R"(\xe2\x81\xa6\xe2\x81\xa9)");
  EXPECT_EQ(printable("~\u00a0\u2027\u202f\u206a"), "~\u00a0\u2027\u202f\u206a");
  EXPECT_EQ(printable("\xc0\xaf \xed\xa0\x80 \xe6\x97"), R"(\xc0\xaf \xed\xa0\x80 \xe6\x97)");
}

TEST(Render, ColoursOnlyWhenAsked) {
  const Finding finding{.code = Code::excluded, .package = "p\x1b", .message = "m"};
  EXPECT_EQ(render_finding(finding, false), "note[excluded]: p\\x1b: m\n");
  EXPECT_THAT(render_finding(finding, true), testing::StartsWith("\x1b["));
}

TEST(Render, ProgressHasBytesRateAndTimeLeft) {
  Progress progress;
  EXPECT_EQ(describe_progress(progress, 0), "");
  progress.layers = 9;
  progress.layers_done = 2;
  progress.bytes_to_pack = 1'000'000'000;
  progress.bytes_packed = 100'000'000;
  EXPECT_EQ(describe_progress(progress, 2), "packed 100.0 MB of 1.0 GB, 50.0 MB/s, 2/9 layers");
  EXPECT_EQ(describe_progress(progress, 4), "packed 100.0 MB of 1.0 GB, 25.0 MB/s, 36 s left, 2/9 layers");
  progress.bytes_packed = 1'100'000'000;
  progress.bytes_to_send = 100'000;
  progress.bytes_sent = 10'000;
  EXPECT_EQ(describe_progress(progress, 10), "sent 10.0 kB of 100.0 kB, 1.0 kB/s, 2/9 layers");
  progress.layers_done = 7;
  EXPECT_EQ(describe_progress(progress, 10), "sent 10.0 kB of 100.0 kB, 1.0 kB/s, 1 min 30 s left, 7/9 layers");
  progress.layers = progress.layers_done = 0;
  EXPECT_EQ(describe_progress(progress, 1), "sent 10.0 kB of 100.0 kB, 10.0 kB/s");
}

TEST(Render, ABuildHasTheDocumentedJson) {
  const auto digest = registry::Digest::of("");
  const imagebuild::PublishedLayer layer{.descriptor = {.digest = digest, .size = 7},
                                         .name = "tqdm",
                                         .packages = {"tqdm"},
                                         .transfer = registry::Transfer::mounted};
  Report report;
  report_image("oci:/o:t", {.digest = digest, .tag = "t", .layers = {layer}}, report);
  const std::string expected = R"({"schema": 1, "image": "oci:/o:t", "digest": "DIGEST", "tag": "t",
    "uploaded_bytes": 0, "findings": [], "referrers": [],
    "layers": [{"digest": "DIGEST", "size": 7, "name": "tqdm", "packages": ["tqdm"], "action": "mounted"}]})";
  EXPECT_EQ(Json::parse(report_json(report)), Json::parse(replace_all(expected, "DIGEST", digest.text())));
}

}  // namespace
}  // namespace cswbuild::cli
