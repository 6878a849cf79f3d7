#include "export/dir/read_ahead.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "export/dir/output.h"
#include "support/fs/temporary.h"

namespace cswbuild::exports {
namespace {

TEST(ReadAhead, ANewRowReplacesOnlyThatOfTheSameLibrary) {
  const std::string list = merge_read_ahead("", "a 1 0-1 lib/a b.so\na 2 0-1 lib/a b.so\nc 1 0-1 lib/c.so\n");
  EXPECT_EQ(merge_read_ahead(list, "a 2 1-2 lib/a b.so\na 2 0-2 lib/a b.so\nno row\n"),
            "cswbuild-read-ahead 1\na 1 0-1 lib/a b.so\nc 1 0-1 lib/c.so\na 2 1-2 lib/a b.so\n");
  EXPECT_EQ(merge_read_ahead("cswbuild-read-ahead 2\na 1 0-1 a.so\n", ""), "cswbuild-read-ahead 1\n");
}

TEST(ReadAhead, TheListStaysSmallAndKeepsTheLatestRows) {
  std::mt19937 random(1);
  std::string list;
  for (int i = 0; i < 60; ++i) {
    const std::string row = fmt::format("p {} 0-1 {}.so\n", i, std::string(random() % 20'000, 'x'));
    list = merge_read_ahead(list, row);
    EXPECT_NE(list.find(row), std::string::npos);
    EXPECT_LE(list.size(), 256 * KiB);
    EXPECT_EQ(merge_read_ahead(list, row), list);
  }
}

TEST(ReadAhead, OnlyAnOutputGetsAList) {
  const TemporaryDirectory folder;
  note_read_ahead(folder.path(), "a 1 0-1 a.so\n");
  EXPECT_TRUE(names_in(folder.path()).empty());
  write_file(folder.path() / marker_name, marker_text);
  note_read_ahead(folder.path(), "a 1 0-1 a.so\n");
  EXPECT_EQ(read_file(folder.path() / read_ahead_name, KiB), "cswbuild-read-ahead 1\na 1 0-1 a.so\n");
}

}  // namespace
}  // namespace cswbuild::exports
