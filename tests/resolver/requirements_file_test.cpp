#include "resolver/mirror/requirements_file.h"

#include <random>

#include "scratch.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> pins_in_file(const fs::path& file) {
  std::vector<std::string> pins;
  for (const Pin& pin : read_requirements({file}).pins) {
    pins.push_back(pin.release.name + " " + pin.release.version);
  }
  return pins;
}

TEST(RequirementsFile, ReadsWhatPipCompileWrites) {
  const Scratch scratch;
  const std::string hash(64, 'a');
  const auto read = read_requirements(
      {scratch.write("r.txt",
                     "\xef\xbb\xbf# made \\\r\n-i https://index.example/simple\r\n--pre\r\n"
                     "Zope.Interface[test] == 7.0 ; os_name == 'posix' \\\r\n  --hash=sha256:" +
                         hash + " \\\r\n  --hash sha256:" + hash + "\r\n  # via x\r\nb===1+cpu # why\\")});
  ASSERT_EQ(read.pins.size(), 2);
  EXPECT_EQ(read.index_url, "https://index.example/simple");
  EXPECT_EQ(read.pins[0].release.written_name, "Zope.Interface");
  EXPECT_TRUE(read.pins[0].marker);
  EXPECT_THAT(read.pins[0].hashes, ElementsAre("sha256=" + hash, "sha256=" + hash));
  EXPECT_EQ(read.pins[1].release.version, "1+cpu");
}

TEST(RequirementsFile, ReadsUtf16InBothOrders) {
  const Scratch scratch;
  std::string little = "\xff\xfe";
  std::string big = "\xfe\xff";
  for (const char c : std::string_view("a==1\r\n# \xe9\r\nb==2\r\n")) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  EXPECT_THAT(pins_in_file(scratch.write("little", little)), ElementsAre("a 1", "b 2"));
  EXPECT_THAT(pins_in_file(scratch.write("big", big)), ElementsAre("a 1", "b 2"));
  EXPECT_THAT(read_requirements({scratch.write("cut", big + "x")}).findings.at(0).message, HasSubstr("line 4"));
}

TEST(RequirementsFile, ALoneCarriageReturnEndsALine) {
  const Scratch scratch;
  EXPECT_THAT(pins_in_file(scratch.write("r.txt", "# pins\ra\\\r==1\rb==2\r")), ElementsAre("a 1", "b 2"));
}

TEST(RequirementsFile, ReadsEachNestedFileOnce) {
  const Scratch scratch;
  scratch.write("sub/inner.txt", "b==2\n--requirement=../r.txt\n");
  EXPECT_THAT(pins_in_file(scratch.write("r.txt", "a==1\n-rsub/inner.txt\n-r sub/inner.txt\n")),
              ElementsAre("a 1", "b 2"));
}

TEST(RequirementsFile, NamesALineThatItCannotUseAndGoesOn) {
  const Scratch scratch;
  for (const std::string line :
       {"b @ https://u:secret@host.example/b-1-py3-none-any.whl", "git+https://secret@h.example/b", "-e .", "./b",
        "b==1 --hash=md5:00", "b==1 --hash", "b c", "-c absent", "--odd"}) {
    const auto read = read_requirements({scratch.write("r.txt", "a\\\n==1\n" + line + "\nc==1")});
    EXPECT_EQ(read.pins.size(), 2) << line;
    ASSERT_EQ(read.findings.size(), 1) << line;
    EXPECT_THAT(read.findings[0].message, AllOf(HasSubstr("r.txt`, line 3: "), Not(HasSubstr("secret")))) << line;
  }
}

TEST(RequirementsFile, RefusesAFileWithTooManyUnusableLines) {
  const Scratch scratch;
  const std::string text = replace_all(std::string(unusable_lines_limit + 1, '?'), "?", "?\n");
  EXPECT_THAT(error_of([&] { pins_in_file(scratch.write("r.txt", text)); }).what(), HasSubstr("limit of 1000"));
}

TEST(RequirementsFile, NamesTheLineThatItRefusesAndNoPassword) {
  const Scratch scratch;
  for (const std::string line : {"-r absent", "-r .", "-i nowhere", "-i https://u:secret@${NO_SUCH_VARIABLE}/simple"}) {
    const Error error = error_of([&] { pins_in_file(scratch.write("r.txt", "a\\\n==1\n" + line)); });
    EXPECT_EQ(error.failure(), Failure::usage) << line;
    EXPECT_THAT(error.what(), HasSubstr("r.txt`, line 3: ")) << line;
    EXPECT_THAT(error.what(), testing::Not(HasSubstr("secret")));
  }
}

TEST(RequirementsFile, AnyTextGivesPinsOrAUsageError) {
  const Scratch scratch;
  const std::vector<std::string> pieces{"a==1", "\n", "\\", " ", "#", "-", "-r", "--hash", "=", ";", "[", "\xff\xfe"};
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string text;
    for (auto count = random() % 8; count > 0; --count) {
      text += pieces[random() % pieces.size()];
    }
    try {
      EXPECT_THAT(pins_in_file(scratch.write("r.txt", text)), testing::Each(HasSubstr("a"))) << text;
    } catch (const Error& error) {
      EXPECT_EQ(error.failure(), Failure::usage) << text;
    }
  }
}

}  // namespace
}  // namespace cswbuild::resolver
