#include "support/text/encoding.h"

#include <iconv.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cstdint>

#include "support/error.h"
#include "support/text/text.h"

namespace cswbuild::inline support {

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  text.reserve(bytes.size() * 2);
  for (const unsigned char byte : bytes) {
    text += digits[byte / 16];
    text += digits[byte % 16];
  }
  return text;
}

std::optional<std::string> from_hex(std::string_view text) {
  std::string bytes;
  for (; text.size() >= 2; text.remove_prefix(2)) {
    unsigned char byte = 0;
    if (std::from_chars(text.begin(), text.begin() + 2, byte, 16).ptr != text.begin() + 2) {
      return std::nullopt;
    }
    bytes += static_cast<char>(byte);
  }
  return text.empty() ? std::optional(bytes) : std::nullopt;
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::string to_base64url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string padded(text.substr(0, text.find_last_not_of('=') + 1));
  const std::size_t size = padded.size() * 3 / 4;
  if (padded.size() % 4 == 1 || contains(padded, "=") || trim(padded) != padded) {
    return std::nullopt;
  }
  std::ranges::replace(padded, '-', '+');
  std::ranges::replace(padded, '_', '/');
  padded.resize((padded.size() + 3) / 4 * 4, '=');

  std::string bytes(padded.size(), '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(padded.data()), static_cast<int>(padded.size())) < 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

std::size_t utf8_character_size(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size == 0) {
    return 1;
  }
  if (size == 1 || size > 4 || size > text.size()) {
    return 0;
  }
  std::uint32_t point = lead & (0x7FU >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xC0) != 0x80) {
      return 0;
    }
    point = (point << 6) | (next & 0x3FU);
  }
  constexpr std::array<std::uint32_t, 3> least{0x80, 0x800, 0x10000};
  return point >= least.at(size - 2) && point <= 0x10FFFF && (point < 0xD800 || point > 0xDFFF) ? size : 0;
}

bool is_utf8(std::string_view text) {
  for (std::size_t size = 1; size > 0 && !text.empty(); text.remove_prefix(size)) {
    size = utf8_character_size(text);
  }
  return text.empty();
}

std::string to_utf8(std::string bytes, const char* encoding) {
  std::string text(bytes.size() * 3, '\0');
  iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw Error::system("decode", encoding, errno);
  }
  char* in = bytes.data();
  char* out = text.data();
  std::size_t left = bytes.size();
  std::size_t room = text.size();
  while (::iconv(converter, &in, &left, &out, &room) == static_cast<std::size_t>(-1)) {
    const std::size_t unit = std::min<std::size_t>(left, contains(encoding, "32") ? 4 : 2);
    in += unit;
    left -= unit;
    out = std::copy_n("\uFFFD", 3, out);
    room -= 3;
  }
  ::iconv_close(converter);
  return text.substr(0, text.size() - room);
}

std::string decode_text(std::string_view bytes) {
  using namespace std::string_view_literals;
  std::string text(bytes);
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) {
    text = to_utf8(text, "UTF-32");
  } else if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    text = to_utf8(text, "UTF-16");
  }
  return replace_all(replace_all(without_mark(text), "\r\n", "\n"), "\r", "\n");
}

}  // namespace cswbuild::inline support
