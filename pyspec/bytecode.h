#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "pyspec/target.h"
#include "support/stream.h"

namespace cswbuild::pyspec {

constexpr std::uint64_t bytecode_size_limit = 256 * MiB;
constexpr std::size_t pyc_header_size = 16;

/// The start of a `.pyc` file, which says what source it was compiled from.
struct PycHeader {
  std::uint32_t magic = 0;
  bool hash_based = false;
  std::uint32_t source_mtime = 0;  ///< These two where it is not hash-based.
  std::uint32_t source_size = 0;
  std::uint64_t source_hash = 0;  ///< This where it is.

  static std::optional<PycHeader> parse(std::string_view pyc);
};

/// The header of a `.pyc` that is valid for a source file with this date and size.
std::string timestamp_pyc_header(std::uint32_t magic, std::int64_t source_mtime, std::uint64_t source_size);

/// The header of a `.pyc` that Python takes without a look at the source. It is hash-based, and its hash is zero: a
/// Python that is told to check it anyway compiles the source.
std::string unchecked_pyc_header(std::uint32_t magic);

/// What a hash-based header holds for this source.
std::uint64_t pyc_source_hash(std::string_view source, std::uint32_t magic, MinorVersion python);

/// Marshalled code, as it follows the header, written again in one fixed way with `filename` as its file.
/// Law: two compiles of one source give equal results, whatever their path, hash seed or reference counts.
/// Throws for bytes that are no marshalled code of this Python.
std::string canonical_code(std::string_view marshalled, std::string_view filename, MinorVersion python);

}  // namespace cswbuild::pyspec
