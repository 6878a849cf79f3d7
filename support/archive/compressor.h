#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "support/stream.h"
#include "support/threads/parallel.h"

namespace cswbuild::inline support {

enum class Compression { gzip, zstd };

/// One whole zstd frame.
std::string zstd_frame(std::string_view bytes);

/// Compresses a stream in independent blocks of a fixed size. Each is a `Piece`, and the result is the same
/// however many threads make them. For gzip it is one member, since some readers stop after the first.
class Compressor {
 public:
  Compressor(Compression compression, Sink output);

  void write(std::string_view bytes);
  void finish();

 private:
  void end_block();

  /// Writes the blocks that are ready, and waits until no more than `most_left` remain.
  void write_ready(std::size_t most_left);

  Compression compression_;
  Sink output_;
  std::string block_;
  std::uint32_t gzip_checksum_ = 0;
  std::uint32_t gzip_size_ = 0;  ///< Modulo 4 GiB, as the format has it.
  std::deque<Piece> pending_;
};

}  // namespace cswbuild::inline support
