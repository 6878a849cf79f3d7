#include "support/archive/zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "bytes_access.h"

namespace cswbuild {
namespace {

using UnzippedFiles = std::map<std::string, std::string>;

UnzippedFiles zipped_files() { return {{"a/large", std::string(30'000, 'x')}, {"empty", ""}, {"small", "hello"}}; }

/// As libarchive writes them with these options.
std::string zipped_with(const char* options) {
  std::string bytes(MiB, '\0');
  std::size_t size = 0;
  archive* writer = archive_write_new();
  archive_write_set_format_zip(writer);
  archive_write_set_bytes_in_last_block(writer, 1);
  EXPECT_EQ(archive_write_set_options(writer, options), ARCHIVE_OK);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &size);
  for (const auto& [name, content] : zipped_files()) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, std::ssize(content));
    archive_write_header(writer, entry);
    archive_write_data(writer, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  return bytes.substr(0, size);
}

UnzippedFiles unzip_all(std::string bytes) {
  const Zip zip(bytes_access("a.zip", std::move(bytes)), Code::bad_wheel);
  UnzippedFiles files;
  for (const ZipMember& member : zip.members()) {
    files[member.name] = "";
    drain(*zip.open(member), [&](std::string_view piece) { files[member.name] += piece; });
  }
  return files;
}

TEST(Zip, ReadsEachKind) {
  for (const char* options : {"compression=store", "compression=deflate", "zip64"}) {
    EXPECT_TRUE(unzip_all(zipped_with(options)) == zipped_files()) << options;
  }
}

TEST(Zip, LooksPastALongComment) {
  std::string bytes = zipped_with("compression=deflate");
  bytes.back() = 0x20;
  EXPECT_TRUE(unzip_all(bytes + std::string(0x2000, 'c')) == zipped_files());
}

TEST(Zip, TakesOneReadToOpenAndOneForAMember) {
  const RandomAccess whole = bytes_access("a.zip", zipped_with("zip64"));
  int reads = 0;
  const Zip zip({whole.name, whole.size, [&](std::uint64_t offset, std::size_t count) {
                   ++reads;
                   return whole.read(offset, count);
                 }});
  EXPECT_EQ(read_all(*zip.open(*zip.find("a/large")), MiB, "it").size(), 30'000);
  EXPECT_EQ(reads, 2);
}

TEST(Zip, RefusesEveryTruncation) {
  const std::string bytes = zipped_with("zip64");
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(unzip_all(bytes.substr(0, size)), Error) << size;
  }
}

TEST(Zip, DamageIsRefusedOrHarmless) {
  std::mt19937 random(1);
  for (const char* options : {"compression=deflate", "zip64"}) {
    const std::string sound = zipped_with(options);
    for (std::size_t at = 0; at < sound.size(); ++at) {
      std::string bytes = sound;
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << (random() % 8)));
      try {
        EXPECT_TRUE(unzip_all(bytes) == zipped_files()) << options << " at " << at;
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), Code::bad_wheel) << error.what();
      }
    }
  }
}

}  // namespace
}  // namespace cswbuild
