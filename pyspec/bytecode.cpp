#include "pyspec/bytecode.h"

#include <fmt/core.h>

#include <bit>

#include "pyspec/marshal.h"
#include "support/archive/little_endian.h"
#include "support/error.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::pyspec {
namespace {

// The second half of the key is zero.
std::uint64_t siphash(std::string_view bytes, std::uint64_t key, int word_rounds, int final_rounds) {
  std::uint64_t a = key ^ 0x736f6d6570736575;
  std::uint64_t b = 0x646f72616e646f6d;
  std::uint64_t c = key ^ 0x6c7967656e657261;
  std::uint64_t d = 0x7465646279746573;
  const auto mix = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      a += b;
      c += d;
      b = std::rotl(b, 13) ^ a;
      d = std::rotl(d, 16) ^ c;
      a = std::rotl(a, 32) + d;
      c += b;
      b = std::rotl(b, 17) ^ c;
      d = std::rotl(d, 21) ^ a;
      c = std::rotl(c, 32);
    }
  };
  const auto absorb = [&](std::uint64_t word) {
    d ^= word;
    mix(word_rounds);
    a ^= word;
  };
  const std::uint64_t size = bytes.size();
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    absorb(from_little_endian<std::uint64_t>(bytes));
  }
  absorb(from_little_endian<std::uint64_t>(bytes) | (size << 56));
  c ^= 0xff;
  mix(final_rounds);
  return a ^ b ^ c ^ d;
}

// Python reads a byte of a path that is not UTF-8 as the surrogate U+DC00 plus that byte.
std::string path_as_python_text(std::string_view path) {
  std::string text;
  while (!path.empty()) {
    const std::size_t size = utf8_character_size(path);
    if (size > 0) {
      text += path.substr(0, size);
    } else {
      const auto byte = static_cast<unsigned char>(path.front());
      text += {'\xED', static_cast<char>(0xB0 | (byte >> 6)), static_cast<char>(0x80 | (byte & 0x3F))};
    }
    path.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return text;
}

}  // namespace

std::optional<PycHeader> PycHeader::parse(std::string_view pyc) {
  if (pyc.size() < pyc_header_size || pyc.substr(2, 2) != "\r\n") {
    return std::nullopt;
  }
  const auto flags = from_little_endian<std::uint32_t>(pyc.substr(4));
  if (flags > 3) {
    return std::nullopt;
  }
  PycHeader header{.magic = from_little_endian<std::uint32_t>(pyc), .hash_based = (flags & 1) != 0};
  if (header.hash_based) {
    header.source_hash = from_little_endian<std::uint64_t>(pyc.substr(8));
  } else {
    header.source_mtime = from_little_endian<std::uint32_t>(pyc.substr(8));
    header.source_size = from_little_endian<std::uint32_t>(pyc.substr(12));
  }
  return header;
}

std::string timestamp_pyc_header(std::uint32_t magic, std::int64_t source_mtime, std::uint64_t source_size) {
  std::string header;
  append_uint32(header, magic);
  append_uint32(header, 0);
  append_uint32(header, static_cast<std::uint64_t>(source_mtime));
  append_uint32(header, source_size);
  return header;
}

std::string unchecked_pyc_header(std::uint32_t magic) {
  std::string header = timestamp_pyc_header(magic, 0, 0);
  header[sizeof magic] = 1;  // The flags follow the magic number.
  return header;
}

std::uint64_t pyc_source_hash(std::string_view source, std::uint32_t magic, MinorVersion python) {
  return python < MinorVersion{3, 11} ? siphash(source, magic, 2, 4) : siphash(source, magic, 1, 3);
}

std::string canonical_code(std::string_view marshalled, std::string_view filename, MinorVersion python) {
  if (marshalled.size() > bytecode_size_limit) {
    throw Error::malformed(fmt::format("the bytecode is larger than {}", human_size(bytecode_size_limit)));
  }
  const std::string file = path_as_python_text(filename);
  return write_marshalled(read_marshalled(marshalled, file, python));
}

}  // namespace cswbuild::pyspec
