#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "support/archive/member.h"
#include "support/stream.h"

struct archive;

namespace cswbuild::inline support {

/// The members of a tar, one by one. As a `Reader` it gives the body of the current one.
/// What it refuses is a `bad-archive` error. Its source must outlive it.
class TarReader final : public Reader {
 public:
  /// Plain, gzip or zstd. `source` is read to its end even where it is damaged, so its own checks come first.
  explicit TarReader(Reader& source);

  /// A plain one, whose bodies are passed over without being read.
  explicit TarReader(const File& file);

  /// Nothing after the last.
  std::optional<ArchiveMember> next();

  std::size_t read(std::span<char> buffer) override;

  /// Where the current member's body starts, if asked before it is read. Nothing for one that is stored with holes.
  [[nodiscard]] std::optional<std::uint64_t> body_offset() const;

 private:
  std::int64_t fill_buffer() noexcept;
  void finish_source();
  void check(std::int64_t status);

  std::unique_ptr<Reader> source_;  ///< Null once it has ended, and for a file.
  std::vector<char> buffer_;
  std::exception_ptr failure_;
  bool has_holes_ = false;
  std::uint64_t body_left_ = 0;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace cswbuild::inline support
