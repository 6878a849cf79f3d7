#include "support/archive/deflate_state.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "support/archive/compressor.h"

namespace cswbuild::inline support {
namespace {

constexpr std::uint32_t chosen_slot = 0x5A5A;

std::uintptr_t address_of(const std::shared_ptr<isal_zstream>& state) {
  return reinterpret_cast<std::uintptr_t>(state.get());
}

/// The low bits of the CRC-32C that the processor computes for ISA-L.
std::uint32_t table_slot_of(std::uintptr_t address) {
  auto crc = static_cast<std::uint32_t>(address >> 16);
  for (int bit = 0; bit < 32; ++bit) {
    crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0x82F63B78 : 0);
  }
  return crc & 0xFFFF;
}

TEST(DeflateState, AllThatAreInUseAtOnceHashAlike) {
  std::vector<std::shared_ptr<isal_zstream>> held(64);
  for (auto& state : held) {
    state = borrow_deflate_state();
    EXPECT_EQ(table_slot_of(address_of(state)), chosen_slot);
  }
  EXPECT_EQ(std::set(held.begin(), held.end()).size(), held.size());
}

TEST(DeflateState, APlaceThatIsTakenIsPassedOver) {
  static std::size_t more_than_are_spare = 100;
  more_than_are_spare += 2;  // In any order of the tests, and when they repeat, the last state is then a new one.
  std::vector<std::shared_ptr<isal_zstream>> held(more_than_are_spare);
  std::ranges::generate(held, borrow_deflate_state);
  constexpr std::uintptr_t step = 1 << 16;
  std::uintptr_t next = address_of(held.back()) + 2 * step;
  while (table_slot_of(next) != chosen_slot) {
    next += step;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the point.
  void* const taken = ::mmap(reinterpret_cast<void*>(next), step, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  const std::uintptr_t given = address_of(borrow_deflate_state());
  EXPECT_GT(given, next);
  EXPECT_EQ(table_slot_of(given), chosen_slot);
  ::munmap(taken, step);
}

TEST(DeflateState, AShortBlockComesOutTheSameFromEveryState) {
  std::vector<std::shared_ptr<isal_zstream>> held(100);
  std::set<std::string> results;
  for (auto& state : held) {
    std::string result;
    Compressor compressor(Compression::gzip, [&](std::string_view bytes) { result += bytes; });
    compressor.write("8" + std::string(22, ' '));
    compressor.finish();
    results.insert(result);
    state = borrow_deflate_state();
  }
  EXPECT_EQ(results.size(), 1);
}

}  // namespace
}  // namespace cswbuild::inline support
