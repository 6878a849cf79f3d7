#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/stream.h"

namespace cswbuild::resolver {

constexpr std::uint64_t zip_member_limit = 1'000'000;
constexpr std::uint64_t zip_directory_limit = 256 * MiB;
constexpr std::uint64_t zip_unpacked_limit = 64 * GiB;

/// Bytes that can be read at any place: a file, or a URL whose server takes range requests.
struct RandomAccess {
  std::string name;  ///< For messages: a path or a URL without its password.
  std::uint64_t size = 0;
  std::function<std::string(std::uint64_t offset, std::size_t count)> read;  ///< Never asked beyond `size`.

  static RandomAccess file(const fs::path& path);
  static RandomAccess bytes(std::string name, std::string content);
};

struct ZipMember {
  std::string name;
  std::uint64_t size = 0;
  std::uint64_t packed_size = 0;
  std::uint64_t offset = 0;  ///< Of its local header.
  std::uint64_t end = 0;     ///< Where the next member, or the directory, starts.
  std::uint32_t crc = 0;
  std::uint16_t method = 0;
  bool executable = false;
};

/// A zip archive, read through its central directory. Opening it takes one or two reads, and a small member one more.
/// Safe to share between threads if its `RandomAccess` is. What it refuses is a `bad_archive` error.
class Zip {
 public:
  explicit Zip(RandomAccess source);

  /// Sorted by name, each once, without the folders.
  [[nodiscard]] const std::vector<ZipMember>& members() const { return members_; }
  [[nodiscard]] const ZipMember* find(std::string_view name) const;
  [[nodiscard]] const std::string& name() const { return source_->name; }

  /// The reader checks the size and the CRC, and may outlive the archive.
  [[nodiscard]] std::unique_ptr<Reader> open(const ZipMember& member) const;

 private:
  std::shared_ptr<const RandomAccess> source_;
  std::vector<ZipMember> members_;
};

/// "`name` is refused: cause", with the code `bad-wheel`.
Error bad_archive(std::string_view name, std::string_view cause);

}  // namespace cswbuild::resolver
