#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/fs/random_access.h"
#include "support/stream.h"

namespace cswbuild::inline support {

constexpr std::uint64_t zip_member_limit = 1'000'000;
constexpr std::uint64_t zip_directory_limit = 256 * MiB;
constexpr std::uint64_t zip_unpacked_limit = 64 * GiB;

struct ZipMember {
  std::string name;
  std::uint64_t size = 0;
  std::uint64_t packed_size = 0;
  std::uint64_t offset = 0;  ///< Of its local header.
  std::uint64_t end = 0;     ///< Where the next member, or the directory, starts.
  std::size_t number = 0;    ///< Its place in the directory, from 0.
  std::uint32_t crc = 0;
  std::uint16_t method = 0;
  bool executable = false;
};

/// The bytes of a zip archive, and how it is refused.
struct ZipSource : RandomAccess {
  Code error_code = Code::malformed;

  /// "`name` is refused: cause".
  [[nodiscard]] Error refusal(std::string_view cause) const;
};

/// A zip archive, read through its central directory. Opening it takes one or two reads, and a small member one more;
/// libarchive's reader would visit the header of every member. Safe to share between threads if its source is.
class Zip {
 public:
  /// What it refuses, now or when a member is read, is an error with `error_code`.
  explicit Zip(RandomAccess source, Code error_code = Code::malformed);

  /// Sorted by name, each once, without the folders.
  [[nodiscard]] const std::vector<ZipMember>& members() const { return members_; }
  [[nodiscard]] const ZipMember* find(std::string_view name) const;
  [[nodiscard]] const std::string& name() const { return source_->name; }
  [[nodiscard]] Error refusal(std::string_view cause) const { return source_->refusal(cause); }

  /// The reader checks the size and the CRC, and may outlive the archive.
  [[nodiscard]] std::unique_ptr<Reader> open(const ZipMember& member) const;

  /// The bytes of the member with this name. Empty where there is none.
  [[nodiscard]] std::string read(std::string_view name, std::uint64_t limit) const;

 private:
  std::shared_ptr<const ZipSource> source_;
  std::vector<ZipMember> members_;
};

}  // namespace cswbuild::inline support
