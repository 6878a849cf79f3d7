#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace cswbuild::inline support {

/// The number in the first bytes. Bytes that are missing count as zeros.
template <std::unsigned_integral Number>
constexpr Number from_little_endian(std::string_view bytes) {
  Number number = 0;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < sizeof(Number); ++i) {
    number |= i < bytes.size() ? Number{static_cast<unsigned char>(bytes[i])} << (8 * i) : 0;
  }
  return number;
}

/// Appends the low 32 bits.
inline void append_uint32(std::string& bytes, std::uint64_t number) {
  const std::array word{static_cast<char>(number), static_cast<char>(number >> 8), static_cast<char>(number >> 16),
                        static_cast<char>(number >> 24)};
  bytes.append(word.data(), word.size());
}

}  // namespace cswbuild::inline support
