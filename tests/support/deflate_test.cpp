#include "support/archive/deflate.h"

#include <gtest/gtest.h>
#include <isa-l/igzip_lib.h>

#include <cstring>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "support/archive/compressor.h"
#include "support/process.h"

namespace cswbuild::inline support {
namespace {

/// The fewer the `letters`, the better it compresses.
std::string drawn_from(unsigned letters, std::size_t size) {
  std::mt19937 random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) {
    byte = static_cast<char>(random() % letters);
  }
  return bytes;
}

std::string gzipped(std::string_view bytes) {
  std::string result;
  Compressor compressor(Compression::gzip, [&](std::string_view piece) { result += piece; });
  compressor.write(bytes);
  compressor.finish();
  return result;
}

TEST(Deflate, TheResultDependsOnNeitherTheStatesAddressNorItsPast) {
  // Without the dictionary, about one address in 30 changes the result for the first of these.
  const std::vector<std::string> inputs{"8" + std::string(22, ' '), "ab", std::string(300, '\0'), drawn_from(4, 5000)};
  std::vector<std::set<std::string>> results(inputs.size());
  std::vector<isal_zstream> states(400);
  int filling = 0;
  for (isal_zstream& state : states) {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      std::memset(&state, ++filling, sizeof state);
      results[index].insert(deflate_block(inputs[index], state));
    }
    deflate_block(drawn_from(filling % 255 + 1, filling), state);  // It leaves other bytes in the thread's tables.
  }
  for (const auto& different : results) {
    EXPECT_EQ(different.size(), 1);
  }
}

TEST(Deflate, NoBytesMakeNoBlock) { EXPECT_EQ(deflate_block("", *std::make_unique<isal_zstream>()), ""); }

TEST(Deflate, GzipGivesTheInputBack) {
  std::string members;
  std::string expected;
  for (const std::size_t size : std::vector<std::size_t>{0, 1, 2, 3, 4, 5, 9, 259, 289, 65536, 65537, MiB, MiB + 1}) {
    for (const unsigned letters : {1, 4, 256}) {
      const std::string bytes = drawn_from(letters, size);
      members += gzipped(bytes);
      expected += bytes;
    }
  }
  const auto inflated = run({"gzip", "-d"}, members);
  EXPECT_EQ(inflated.status, 0);
  EXPECT_TRUE(inflated.output == expected);
}

}  // namespace
}  // namespace cswbuild::inline support
