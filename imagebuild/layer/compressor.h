#pragma once

#include <deque>
#include <future>
#include <string>
#include <string_view>

#include "imagebuild/layer/cores.h"
#include "support/stream.h"

namespace cswbuild::imagebuild {

enum class Compression { gzip, zstd };

/// One whole gzip member or zstd frame.
std::string compress_block(std::string_view bytes, Compression compression);

/// Compresses a stream in blocks of a fixed size, each a member or frame of its own. Spare cores take blocks off the
/// caller's hands, and the result is the same however many there are.
class Compressor {
 public:
  Compressor(Compression compression, Cores& cores, Sink output);

  void write(std::string_view bytes);
  void finish();

 private:
  void end_block();

  /// Writes the blocks that are ready, and waits until no more than `most_left` remain.
  void write_ready(std::size_t most_left);

  Compression compression_;
  Cores& cores_;
  Sink output_;
  std::string block_;
  std::deque<std::future<std::string>> pending_;
};

}  // namespace cswbuild::imagebuild
