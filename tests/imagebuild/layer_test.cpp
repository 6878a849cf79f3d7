#include <random>

#include "contents/bytecode/code_cache.h"
#include "imagebuild/layer/tar.h"
#include "scratch.h"
#include "support/archive/compressor.h"
#include "support/held.h"
#include "support/process.h"

namespace cswbuild::imagebuild {
namespace {

std::string compressible_bytes(std::size_t size) {
  std::mt19937 random(7);
  std::string bytes;
  while (bytes.size() < size) {
    bytes += "line " + std::to_string(random() % 5000) + std::string(random() % 40, ' ');
  }
  return bytes;
}

std::string compress_on(unsigned core_count, Compression compression, std::string_view bytes, std::size_t piece) {
  std::string output;
  parallel_for(1, core_count, [&](std::size_t) {
    Compressor compressor(compression, [&](std::string_view block) { output += block; });
    for (std::size_t at = 0; at < bytes.size(); at += piece) {
      compressor.write(bytes.substr(at, piece));
    }
    compressor.finish();
  });
  return output;
}

TEST(Compressor, TheResultIsTheSameOnAnyNumberOfCoresAndOtherToolsReadIt) {
  const std::string bytes = compressible_bytes(5 * MiB);
  for (const auto& [compression, tool] : {std::pair{Compression::gzip, "gzip"}, {Compression::zstd, "zstd"}}) {
    const std::string alone = compress_on(1, compression, bytes, 999);
    EXPECT_TRUE(compress_on(4, compression, bytes, 3 * MiB) == alone);
    EXPECT_LT(alone.size(), bytes.size() / 2);
    EXPECT_TRUE(run({tool, "-d"}, alone).output == bytes);
  }
}

TEST(Compressor, BytesThatDoNotCompressStillFit) {
  std::mt19937 random(1);
  std::string noise(MiB, '\0');
  std::ranges::generate(noise, [&] { return static_cast<char>(random()); });
  for (const std::string& bytes : {noise, noise + std::string(2 * MiB, '\0') + noise + "x", std::string()}) {
    const Process::Result unpacked = run({"gzip", "-d"}, compress_on(2, Compression::gzip, bytes, MiB));
    EXPECT_EQ(unpacked.status, 0) << unpacked.errors;
    EXPECT_TRUE(unpacked.output == bytes);
  }
}

std::vector<std::string> tar_listing(const Entries& entries, const base::BaseFacts& base) {
  std::string tar;
  Memo memo;
  write_tar(entries, base, 946'684'800, memo, [&](std::string_view bytes) { tar += bytes; });
  const std::string listing = run({"tar", "-tv", "--utc", "--numeric-owner", "--quoting-style=literal"}, tar).output;
  std::vector<std::string> rows;
  for (const std::string_view line : lines(listing)) {
    const auto words = split(line, " ");
    EXPECT_EQ(words.at(3), "2000-01-01");
    rows.push_back(std::string(words.at(0)) + " " + std::string(words.at(1)) + " " + std::string(words.at(5)));
  }
  return rows;
}

TEST(Tar, ParentsAreWrittenOnceAndNamesStayBytes) {
  const std::string name = "caf\xE9" + std::string(200, 'x');
  const Entries entries{Entry::bytes("a/b/" + name, "1"), Entry::symlink("a/link", "b"),
                        Entry::directory("tmp", 01777)};
  EXPECT_THAT(tar_listing(entries, {}),
              testing::ElementsAre("drwxr-xr-x 0/0 a/", "drwxr-xr-x 0/0 a/b/", "-rw-r--r-- 0/0 a/b/" + name,
                                   "lrwxrwxrwx 0/0 a/link", "drwxrwxrwt 0/0 tmp/"));
}

TEST(Tar, TheBaseKeepsItsLinksAndModes) {
  base::BaseFacts base;
  base.real_prefix = "var/opt/cswbuild";
  base.folders = {{"var/opt", {.mode = 02775, .gid = 50}}};
  EXPECT_THAT(tar_listing({Entry::bytes("opt/cswbuild/x", "", 0755)}, base),
              testing::ElementsAre("drwxr-xr-x 0/0 var/", "drwxrwsr-x 0/50 var/opt/",
                                   "drwxr-xr-x 0/0 var/opt/cswbuild/", "-rwxr-xr-x 0/0 var/opt/cswbuild/x"));
  EXPECT_NE(placement_fingerprint({}, base), placement_fingerprint({}, {}));
}

TEST(Tar, AnEntryThatComesToNothingLeavesNoFolder) {
  const Entries entries{Entry{.path = "__pycache__/bad.pyc", .source = [] { return nullptr; }}};
  EXPECT_THAT(tar_listing(entries, {}), testing::IsEmpty());
}

TEST(Tar, AFileThatChangedSinceItWasListedIsAnError) {
  Scratch scratch;
  const fs::path file = scratch.write("x", "before");
  const Entries entries{Entry::file("x", file, held(stat_path(file)))};
  scratch.write("x", "afterwards");
  EXPECT_EQ(error_of([&] { tar_listing(entries, {}); }).code(), Code::file_changed);
}

TEST(CodeCache, CodeOutlivesTheRunAndDamageHeals) {
  Scratch scratch;
  Cache cache(scratch.path());
  const Fingerprint key = Fingerprint::of("source");
  contents::CodeCache first(cache, GiB);
  EXPECT_EQ(first.find(key), std::nullopt);
  first.add(key, "code");
  first.add(key.with("bad"), "");
  first.save();
  EXPECT_EQ(first.find(key), "code");
  EXPECT_EQ(contents::CodeCache(cache, GiB).find(key.with("bad")), "");

  for (const auto& file : fs::directory_iterator(scratch / "bytecode-v1")) {
    if (file.path().extension() == ".pack") {
      scratch.write(file.path(), "rubbish, and enough of it");
    }
  }
  EXPECT_EQ(contents::CodeCache(cache, GiB).find(key), std::nullopt);
  EXPECT_THAT(cache.take_findings(), testing::ElementsAre(testing::Field(&Finding::code, Code::cache_damaged)));
}

}  // namespace
}  // namespace cswbuild::imagebuild
