#include <random>

#include "scratch.h"
#include "support/archive/gunzip.h"
#include "support/archive/tar_reader.h"
#include "support/archive/writer.h"
#include "support/held.h"
#include "support/process.h"

namespace cswbuild {
namespace {

using testing::HasSubstr;

std::string random_digits(std::size_t size) {
  std::mt19937 random(7);
  std::string bytes;
  while (bytes.size() < size) {
    bytes += std::to_string(random());
  }
  return bytes;
}

std::string unpack(const std::string& bytes) {
  const auto source = open_bytes(bytes);
  return read_all(*gunzipped(*source), GiB, "test");
}

TEST(Gunzip, ReadsWhatGzipWritesAndPassesTheRestOn) {
  const std::string bytes = random_digits(3 * MiB);
  const std::string packed = run({"gzip", "-1"}, bytes).output;
  EXPECT_TRUE(unpack(packed + run({"gzip"}, "").output + run({"gzip"}, "more").output + std::string(9, '\0')) ==
              bytes + "more");
  EXPECT_TRUE(unpack(bytes) == bytes);
  EXPECT_EQ(unpack("x"), "x");
  EXPECT_EQ(unpack(""), "");
  std::mt19937 random(3);
  for (int round = 0; round < 10; ++round) {
    const std::size_t at = 10 + random() % (packed.size() - 10);
    std::string damaged = packed;
    damaged[at] ^= 0x55;
    EXPECT_THROW(unpack(damaged), Error);
    EXPECT_THROW(unpack(packed.substr(0, at)), Error);
  }
}

TEST(Gunzip, ReadsAHeaderWhereverItLies) {
  // An empty member with an extra field and a name, of an odd size, so that the pieces end all over its header.
  const std::string plain = run({"gzip"}, "").output;
  const std::string member = plain.substr(0, 3) + '\x0c' + plain.substr(4, 6) + std::string("\x64\0", 2) +
                             std::string(100, 'e') + std::string(100, 'n') + '\0' + plain.substr(10);
  std::string packed;
  while (packed.size() < 2 * MiB) {
    packed += member;
  }
  EXPECT_EQ(unpack(packed + run({"gzip"}, "last").output), "last");
}

TEST(TarReader, GivesBackWhatWasWritten) {
  std::string bytes;
  ArchiveWriter writer(ArchiveWriter::Format::tar, [&](std::string_view piece) { bytes += piece; });
  writer.add({.path = "caf\xE9", .mode = 04755, .uid = 5, .gid = 6, .mtime = 7, .size = 2}, *open_bytes("hi"));
  writer.add({.path = "soft", .kind = FileKind::symlink, .link_target = "a"});
  writer.add({.path = "hard", .hard_link = "b"});
  writer.finish();

  const auto source = open_bytes(bytes);
  TarReader tar(*source);
  const ArchiveMember file = held(tar.next());
  EXPECT_THAT(file, testing::FieldsAre("caf\xE9", FileKind::regular, 04755, 5, 6, 7, 2, "", std::nullopt));
  EXPECT_EQ(tar.body_offset(), 512);
  EXPECT_EQ(read_all(tar, KiB, "it"), "hi");
  EXPECT_EQ(held(tar.next()).link_target, "a");
  EXPECT_EQ(held(tar.next()).hard_link, "b");
  EXPECT_FALSE(tar.next());
}

TEST(TarReader, FillsAHoleAtTheEnd) {
  const Scratch scratch;
  fs::resize_file(scratch.write("sparse", "start"), MiB);
  const auto source = open_bytes(run({"tar", "-cS", "-C", scratch.path(), "sparse"}).output);
  TarReader tar(*source);
  EXPECT_EQ(held(tar.next()).size, MiB);
  EXPECT_TRUE(read_all(tar, GiB, "it") == "start" + std::string(MiB - 5, '\0'));
  EXPECT_FALSE(tar.next());
}

TEST(ArchiveWriter, RefusesABodyOfAnotherSizeAndNeverPadsIt) {
  std::size_t written = 0;
  const auto add = [&](std::uint64_t size) {
    ArchiveWriter tar(ArchiveWriter::Format::tar, [&](std::string_view piece) { written += piece.size(); });
    tar.add({.path = "a", .size = size}, *open_bytes("hi"));
  };
  EXPECT_THAT(error_of([&] { add(GiB); }).what(), HasSubstr("`a` has 2 bytes"));
  EXPECT_EQ(written, 514);
  EXPECT_THAT(error_of([&] { add(1); }).what(), HasSubstr("not the 1"));
}

TEST(ArchiveWriter, PassesOnTheSinksError) {
  for (const auto format : {ArchiveWriter::Format::tar, ArchiveWriter::Format::zip}) {
    ArchiveWriter writer(format,
                         [](std::string_view) { throw Error(Failure::unfinished, "full", {}, Code::too_large); });
    EXPECT_EQ(error_of([&] { writer.add({.path = "a", .size = 2}, *open_bytes("hi")); }).code(), Code::too_large);
  }
}

}  // namespace
}  // namespace cswbuild
