#include "support/archive/deflate_state.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <set>
#include <vector>

#include "support/held.h"

namespace cswbuild::inline support {
namespace {

/// The low bits of the CRC-32C that the processor computes for ISA-L.
std::uint32_t table_slot_of(const void* address) {
  auto crc = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(address) >> 16);
  for (int bit = 0; bit < 32; ++bit) {
    crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0x82F63B78 : 0);
  }
  return crc & 0xFFFF;
}

TEST(DeflateState, AllThatAreInUseAtOnceHashAlike) {
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
  GTEST_SKIP() << "ThreadSanitizer chooses the addresses itself";
#endif
#endif
  std::vector<std::shared_ptr<isal_zstream>> held(64);
  for (auto& state : held) {
    state = borrow_deflate_state();
    EXPECT_EQ(table_slot_of(state.get()), 0x5A5A);
  }
  EXPECT_EQ(std::set(held.begin(), held.end()).size(), held.size());
}

}  // namespace
}  // namespace cswbuild::inline support
