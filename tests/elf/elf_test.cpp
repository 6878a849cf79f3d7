#include "elf/elf.h"

#include <random>

#include "elf_file.h"
#include "scratch.h"
#include "support/held.h"

namespace cswbuild::elf {
namespace {

using testing::Contains;
using testing::ElementsAre;

/// The file from which this process loaded a library.
std::string mapped_library(std::string_view name) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (contains(line, name)) {
      return line.substr(line.find('/'));
    }
  }
  throw std::logic_error("the library is not loaded");
}

TEST(Elf, ReadsARealLibraryAlikeFromDiskAndFromMemory) {
  const std::string path = mapped_library("/libstdc++.so");
  Memo memo;
  const ElfFacts facts = held(elf_facts(Entry::file("lib.so", path, held(stat_path(path))), memo));
  EXPECT_TRUE(facts.complete);
  EXPECT_EQ(facts.soname, "libstdc++.so.6");
  EXPECT_THAT(facts.needed, Contains("libc.so.6"));
  EXPECT_THAT(facts.versions_defined, Contains("GLIBCXX_3.4.29"));
  EXPECT_THAT(facts.versions_defined, testing::Not(Contains("libstdc++.so.6")));
  EXPECT_THAT(facts.versions_needed.at("libc.so.6"), Contains("GLIBC_2.17"));
  EXPECT_EQ(elf_facts(Entry::bytes("lib.so", read_file(path, GiB)), memo), facts);
}

TEST(Elf, RunpathOverrulesRpath) {
  EXPECT_THAT(held(parse_elf(elf_file({{DT_RPATH, "$ORIGIN:/a"}}))).rpath, ElementsAre("$ORIGIN", "/a"));
  const std::string long_folder(5000, 'x');
  const ElfFacts both = held(parse_elf(elf_file({{DT_RPATH, "/a"}, {DT_RUNPATH, long_folder}})));
  EXPECT_TRUE(both.rpath.empty());
  EXPECT_THAT(held(both.runpath), ElementsAre(long_folder));
}

TEST(Elf, TheHeaderAloneNamesTheMachine) {
  const ElfFacts facts = held(parse_elf(read_file(mapped_library("/libc.so"), GiB).substr(0, 64)));
  EXPECT_FALSE(facts.complete);
  EXPECT_NE(facts.machine_name(), "");
  EXPECT_EQ(held(parse_elf(elf_file({}, EM_AARCH64))).machine_name(), "aarch64");
}

TEST(Elf, AKnownFileIsNotOpenedAgain) {
  Scratch scratch;
  const fs::path path = scratch.write("a.so", elf_file({{DT_SONAME, "a"}}));
  const Entry entry = Entry::file("a.so", path, held(stat_path(path)));
  Memo memo;
  elf_facts(entry, memo);
  fs::remove(path);
  EXPECT_EQ(held(elf_facts(entry, memo)).soname, "a");
}

TEST(Elf, NameAndModeRuleOutMostFiles) {
  const auto passes = [](const char* path, std::uint32_t mode) {
    return may_be_elf(Entry::bytes(path, std::string(100, 'x'), mode));
  };
  for (const char* path : {"a.abi3.so", "libz.so.1.2", "libopenblas-r0.3.so"}) {
    EXPECT_TRUE(passes(path, 0644)) << path;
  }
  EXPECT_TRUE(passes("a.b/ninja", 0755));
  EXPECT_TRUE(passes("protoc-3.13", 0755));
  EXPECT_FALSE(passes("LICENSE", 0644));
  EXPECT_FALSE(passes("a.py", 0755));
  EXPECT_FALSE(passes("libz.so.txt", 0644));
}

TEST(Elf, DamageGivesIncompleteFactsOrNone) {
  const std::string whole = read_file(mapped_library("/libgcc_s.so"), GiB);
  const std::size_t phoff = sizeof(Elf64_Ehdr);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = whole.substr(0, round % 4 == 0 ? random() % whole.size() : whole.size());
    for (int i = 0; i < 40 && !bytes.empty(); ++i) {
      bytes[random() % std::min(bytes.size(), i < 3 ? phoff * 8 : 12'000)] = static_cast<char>(random());
    }
    const auto facts = parse_elf(bytes);
    if (!facts || !facts->complete) {
      ++refused;
      EXPECT_TRUE(!facts || facts->needed.empty());
    }
  }
  EXPECT_GT(refused, 400);
}

}  // namespace
}  // namespace cswbuild::elf
