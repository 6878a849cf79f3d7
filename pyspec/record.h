#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/stream.h"

namespace cswbuild::pyspec {

constexpr std::uint64_t record_size_limit = 64 * MiB;
constexpr std::size_t record_row_limit = 500'000;

struct RecordRow {
  std::string path;  ///< Absolute, or relative to the folder that holds the dist-info.
  std::string hash;  ///< "sha256=..." or empty.
  std::optional<std::uint64_t> size;

  bool operator==(const RecordRow&) const = default;
};

/// An error names the line. Law: `parse_record(format_record(rows)) == rows`.
std::vector<RecordRow> parse_record(std::string_view text);
std::string format_record(const std::vector<RecordRow>& rows);

/// A raw SHA-256 as RECORD spells it.
std::string record_hash(std::string_view sha256);

/// The raw SHA-256 in a row, be it padded or in hex as some build tools write it. Nothing for another algorithm.
std::optional<std::string> recorded_sha256(const RecordRow& row);

/// Whether a file of a dist-info, such as "INSTALLER", tells of one install and not of the distribution.
bool is_installers_file(std::string_view name);

}  // namespace cswbuild::pyspec
