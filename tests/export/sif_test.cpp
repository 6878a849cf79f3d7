#include <utility>

#include "export/sif/assignments.h"
#include "export/sif/format.h"
#include "export/sif/pseudo_file.h"
#include "scratch.h"
#include "support/process.h"

namespace cswbuild::exports {
namespace {

using testing::HasSubstr;

/// A whole SIF, with the table that describes it.
std::string sif_of(SifTable& table, const std::vector<SifPartition>& partitions) {
  for (const SifPartition& partition : partitions) {
    table.add(partition, 0);
  }
  std::string bytes = table.bytes();
  bytes.resize(table.end());
  return bytes;
}

SifTable read_table(const std::string& bytes) {
  const Scratch scratch;
  return SifTable::read(File::open(scratch.write("a.sif", bytes)));
}

TEST(SifTable, GivesBackThePartitionsThatWereAdded) {
  SifTable table = SifTable::empty("arm64", 0);
  const std::uint64_t start = table.next_offset();
  const std::vector<SifPartition> partitions{
      {.offset = start, .size = 5, .name = "base"},
      {.role = SifPartition::Role::overlay, .offset = start + 4096, .size = 7, .name = "venv"}};
  const SifTable read = read_table(sif_of(table, partitions));
  EXPECT_EQ(read.partitions(), partitions);
  EXPECT_EQ(read.architecture(), "arm64");
  EXPECT_EQ(read.next_offset(), start + 8192);
  EXPECT_FALSE(read.is_signed());
}

TEST(SifTable, HasRoomFor48Partitions) {
  SifTable table = SifTable::empty("amd64", 0);
  while (!table.is_full()) {
    table.add({.offset = table.next_offset(), .size = 1}, 0);
  }
  EXPECT_EQ(table.partitions().size(), 48);
}

TEST(SifTable, RefusesWhatIsCutShortOrNoSif) {
  SifTable table = SifTable::empty("amd64", 0);
  const std::string bytes = sif_of(table, {{.offset = table.next_offset(), .size = 5}});
  for (const std::size_t size : {bytes.size() - 1, table.bytes().size() - 1, std::size_t{200}}) {
    EXPECT_THAT(error_of([&] { read_table(bytes.substr(0, size)); }).what(), HasSubstr("cut short")) << size;
  }
  EXPECT_THAT(error_of([&] { read_table(std::string(bytes.size(), 'x')); }).what(), HasSubstr("no SIF"));
}

TEST(AssignedFolders, FollowsPlainAssignmentsToOneVariable) {
  EXPECT_EQ(assigned_folders("export PATH=\"/a\"\nMANPATH=/m\n  PATH=/b:${PATH}; true\n", "PATH"), "/b:/a");
  EXPECT_EQ(assigned_folders("PATH=\"${PATH:-\"/c\"}\"", "PATH"), "/c");
  EXPECT_EQ(assigned_folders("LIBS=/l\nLIBS=\"/.singularity.d/libs\"\n", "LIBS"), "/l");
}

std::string tar_of_pseudo_file(std::string_view text) {
  const Receive receive = [&](std::size_t count) {
    if (count > text.size()) {
      throw Error::malformed("it ends early");
    }
    return std::string(std::exchange(text, text.substr(count)).substr(0, count));
  };
  std::string tar;
  pseudo_file_to_tar(
      receive, [](std::string_view path) { return path == "a hidden"; }, [&](std::string_view bytes) { tar += bytes; });
  return tar + std::string(1024, '\0');
}

TEST(PseudoFile, AFileOutlivesItsHiddenFirstName) {
  const Scratch scratch;
  fs::create_hard_link(scratch.write("root/a hidden", "shared"), scratch / "root/b linked");
  fs::create_symlink("b linked", scratch / "root/c");
  scratch.write("root/d/e", "last");
  ASSERT_EQ(run({"mksquashfs", scratch / "root", scratch / "image", "-mem", "64M"}).status, 0);
  ASSERT_EQ(run({"unsquashfs", "-pf", scratch / "pseudo", scratch / "image"}).status, 0);
  const std::string text = File::open(scratch / "pseudo").read_at(0, fs::file_size(scratch / "pseudo"));

  const std::string tar = tar_of_pseudo_file(text);
  EXPECT_EQ(run({"tar", "-t"}, tar).output, "b linked\nc\nd/\nd/e\n");
  EXPECT_EQ(run({"tar", "-xO"}, tar).output, "sharedlast");
  EXPECT_THROW(tar_of_pseudo_file(text.substr(0, text.size() - 1)), Error);
}

TEST(PseudoFile, RefusesANameWhoseFolderOrTargetCameNowhere) {
  for (const std::string line : {"a/b R 0 644 0 0 0 0\n", "a L b\n", "a R 0 644 0 0 1 9\n"}) {
    EXPECT_THAT(error_of([&] { tar_of_pseudo_file(line + "#\n# START OF DATA\n#\n?"); }).what(),
                HasSubstr("cannot follow"));
  }
}

}  // namespace
}  // namespace cswbuild::exports
