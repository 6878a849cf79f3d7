#include "support/fs/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "scratch.h"
#include "support/entry.h"
#include "support/fs/lock.h"
#include "support/held.h"
#include "support/sha256.h"
#include "support/stat_many.h"
#include "support/text/encoding.h"
#include "support/walk.h"

namespace cswbuild {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Error, KeepsItsKindWhenGivenAPlace) {
  const Error error = Error(Failure::checks, "bad", "mend it", Code::bad_wheel).within("`RECORD`");
  EXPECT_STREQ(error.what(), "`RECORD`: bad");
  EXPECT_EQ(error.failure(), Failure::checks);
  EXPECT_EQ(error.hint(), "mend it");
  EXPECT_EQ(error.code(), Code::bad_wheel);
  EXPECT_THAT(Error::system("write", "/a", ENOSPC).hint(), HasSubstr("space"));
}

TEST(Stream, ReadAllStopsAtItsLimit) {
  EXPECT_EQ(read_all(*open_bytes("12345"), 5, "it"), "12345");
  EXPECT_EQ(error_of([] { read_all(*open_bytes("12345"), 4, "it"); }).code(), Code::too_large);
  EXPECT_THAT(error_of([] { read_file("/dev/zero", MiB); }).what(), HasSubstr("limit of 1 MiB"));
}

TEST(Stream, AnOpenerStartsAfresh) {
  const Opener open = bytes_opener("abc");
  EXPECT_EQ(read_some(*open(), 2), "ab");
  EXPECT_EQ(read_some(*open(), 9), "abc");
}

TEST(Stream, AnObserverSeesTheEndOnce) {
  std::vector<std::string> seen;
  const auto reader = observed(open_bytes("abc"), [&](std::string_view piece) { seen.emplace_back(piece); });
  EXPECT_EQ(read_some(*reader, 9), "abc");
  EXPECT_EQ(read_some(*reader, 9), "");
  EXPECT_THAT(seen, ElementsAre("abc", ""));
}

TEST(Sha256, MatchesTheStandardsExamples) {
  EXPECT_EQ(to_hex(sha256("abc")), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(to_hex(sha256(*open_bytes(std::string(1'000'000, 'a')))),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST(File, ErrorsNameThePath) {
  const Scratch scratch;
  EXPECT_THAT(error_of([&] { read_file(scratch / "gone", KiB); }).what(), HasSubstr((scratch / "gone").native()));
  EXPECT_FALSE(read_file_if_present(scratch / "gone", KiB));
  EXPECT_THAT(error_of([&] { read_file_if_present(scratch.path(), KiB); }).what(), HasSubstr("directory"));
}

TEST(File, ReadsAtAnOffsetUpToTheEnd) {
  Scratch scratch;
  const File file = File::open(scratch.write("a", "012345"));
  EXPECT_EQ(file.read_at(4, 9), "45");
  EXPECT_EQ(file.read_at(9, 1), "");
}

TEST(File, AFifoDoesNotBlock) {
  const Scratch scratch;
  ASSERT_EQ(::mkfifo((scratch / "fifo").c_str(), 0600), 0);
  EXPECT_EQ(read_file(scratch / "fifo", KiB), "");
}

TEST(File, MakesFoldersButNotThroughAFile) {
  Scratch scratch;
  make_directories(scratch / "a/b/", 0700);
  EXPECT_EQ(held(stat_path(scratch / "a/b")).mode, 0700U);
  make_directories(scratch / "usual");
  EXPECT_EQ(held(stat_path(scratch / "a")).mode, held(stat_path(scratch / "usual")).mode);
  const fs::path file = scratch.write("file", "");
  EXPECT_THAT(error_of([&] { make_directories(file / "c"); }).what(), HasSubstr(file.native()));
}

TEST(AtomicFile, AppearsOnlyOnCommit) {
  Scratch scratch;
  const fs::path path = scratch.write("a", "old");
  AtomicFile file(scratch.path());
  file.write("new");
  EXPECT_EQ(read_file(path, KiB), "old");
  file.commit(path);
  EXPECT_EQ(read_file(path, KiB), "new");
}

TEST(AtomicFile, LeavesNothingWhenDroppedOrRefused) {
  const Scratch scratch;
  AtomicFile(scratch.path()).write("dropped");
  EXPECT_THROW(AtomicFile(scratch.path()).commit(scratch / "no/folder"), Error);
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST(TemporaryDirectory, IsPrivateAndGoesWithItsFiles) {
  const Scratch scratch;
  {
    const TemporaryDirectory folder(scratch.path());
    write_file(folder.path() / "a", "x");
    EXPECT_EQ(held(stat_path(folder.path())).mode, 0700U);
  }
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST(FileLock, KeepsOthersOutWhileItLives) {
  const Scratch scratch;
  const auto is_free = [&] { return FileLock(scratch / "lock", std::chrono::seconds(0)).is_held(); };
  {
    const FileLock lock(scratch / "lock");
    {
      const FileLock impatient(scratch / "lock", std::chrono::seconds(0));
    }
    EXPECT_FALSE(is_free());
  }
  EXPECT_TRUE(is_free());
  EXPECT_NO_THROW(FileLock(scratch / "no/folder"));
}

Entry listed(const fs::path& path) { return Entry::file("in/image", path, held(stat_path(path))); }

TEST(Entry, HasOneOfTwoModes) {
  Scratch scratch;
  const fs::path path = scratch.write("a", "x");
  fs::permissions(path, fs::perms(0600));
  EXPECT_EQ(listed(path).mode, 0644U);
  fs::permissions(path, fs::perms(04700));
  EXPECT_EQ(listed(path).mode, 0755U);
}

TEST(Entry, NoticesAFileThatChangedSinceItWasListed) {
  for (const std::string_view later : {"", "same", "much longer"}) {
    Scratch scratch;
    const fs::path path = scratch.write("a", "four");
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
    const Entry entry = listed(path);
    EXPECT_EQ(read_all(*entry.open(), KiB, "it"), "four");
    scratch.write("a", later);
    EXPECT_EQ(error_of([&] { read_all(*entry.open(), KiB, "it"); }).code(), Code::file_changed) << later;
    fs::remove(path);
    EXPECT_EQ(error_of([&] { return entry.open(); }).code(), Code::file_changed);
  }
}

std::vector<std::string> walked_paths(const Tree& tree) {
  std::vector<std::string> paths;
  std::ranges::transform(tree.files, std::back_inserter(paths), &TreeFile::path);
  return paths;
}

TEST(Walk, ListsInByteOrderOnAnyNumberOfThreads) {
  Scratch scratch;
  const std::vector<std::string> paths{"B", "a-b/x", "a.py", "a/b/c", "a/z", "a0", "\xC3\xA9"};
  for (const std::string& path : paths) {
    scratch.write(path, path);
  }
  fs::create_directory(scratch / "empty");
  EXPECT_EQ(walked_paths(walk(scratch.path(), 1)), paths);
  const Tree tree = walk(scratch.path(), 4);
  EXPECT_EQ(walked_paths(tree), paths);
  EXPECT_EQ(find_file(tree.files, "a/b/c")->stat, stat_path(scratch / "a/b/c"));
  EXPECT_EQ(find_file(tree.files, "a/b"), nullptr);
}

TEST(StatMany, AnswersEachPathInItsPlace) {
  Scratch scratch;
  std::vector<std::string> paths{scratch / "gone/a", scratch / "link", scratch / "many/gone"};
  for (std::size_t size = 0; size < 200; ++size) {
    const std::string name = "many/" + std::to_string(size);
    scratch.write(name, std::string(size, 'x'));
    paths.push_back(scratch / name);
  }
  fs::create_symlink("many", scratch / "link");
  const std::vector<StatAnswer> answers = stat_many(paths, 16);
  EXPECT_EQ(answers[0].cause, ENOENT);
  EXPECT_EQ(answers[1].stat.value_or(FileStat()).kind, FileKind::symlink);
  EXPECT_EQ(answers[2].cause, ENOENT);
  for (std::size_t i = 3; i < paths.size(); ++i) {
    EXPECT_EQ(answers[i].stat, stat_path(paths[i]));
  }
}

TEST(Walk, FollowsNoLinkAndSkipsWholeFolders) {
  Scratch scratch;
  scratch.write("a/skipped/x", "");
  fs::create_symlink("..", scratch / "a/loop");
  const Tree tree = walk(scratch.path(), 2, [](std::string_view path) { return path == "a/skipped"; });
  ASSERT_THAT(walked_paths(tree), ElementsAre("a/loop"));
  EXPECT_EQ(tree.files[0].link_target, "..");
  EXPECT_THROW(walk(scratch / "gone", 1), Error);
}

}  // namespace
}  // namespace cswbuild
