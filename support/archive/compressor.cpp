#include "support/archive/compressor.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include <memory>
#include <new>

#include "support/archive/deflate.h"
#include "support/error.h"

namespace cswbuild::inline support {
namespace {

constexpr std::size_t block_size = 1 * MiB;
constexpr std::size_t most_pending_blocks = 3;

constexpr std::string_view gzip_header("\x1f\x8b\x08\0\0\0\0\0\0\xff", 10);

/// An empty last block, and then the two numbers with their low bytes first.
std::string gzip_trailer(std::uint32_t checksum, std::uint32_t size) {
  std::string trailer("\x03\0", 2);
  for (std::uint64_t both = (std::uint64_t{size} << 32) | checksum; trailer.size() < 10; both >>= 8) {
    trailer += static_cast<char>(both);
  }
  return trailer;
}

std::string compress_block(std::string_view bytes, Compression compression) {
  if (compression == Compression::zstd) {
    return zstd_frame(bytes);
  }
  thread_local const auto state = std::make_unique<isal_zstream>();
  return deflate_block(bytes, *state);
}

}  // namespace

std::string zstd_frame(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) {
    throw std::bad_alloc();
  }
  std::string output(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compressCCtx(context.get(), output.data(), output.size(), bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) != 0) {
    throw Error(Failure::unfinished, std::string("zstd compression failed: ") + ZSTD_getErrorName(size));
  }
  output.resize(size);
  return output;
}

Compressor::Compressor(Compression compression, Sink output) : compression_(compression), output_(std::move(output)) {
  if (compression_ == Compression::gzip) {
    output_(gzip_header);
  }
}

void Compressor::write(std::string_view bytes) {
  while (!bytes.empty()) {
    block_.reserve(block_size);
    const std::string_view part = bytes.substr(0, block_size - block_.size());
    block_ += part;
    bytes.remove_prefix(part.size());
    if (block_.size() == block_size) {
      end_block();
    }
  }
}

void Compressor::finish() {
  if (!block_.empty()) {
    end_block();
  }
  write_ready(0);
  if (compression_ == Compression::gzip) {
    output_(gzip_trailer(gzip_checksum_, gzip_size_));
  }
}

void Compressor::end_block() {
  if (compression_ == Compression::gzip) {
    gzip_checksum_ =
        crc32_gzip_refl(gzip_checksum_, reinterpret_cast<const unsigned char*>(block_.data()), block_.size());
    gzip_size_ += block_.size();
  }
  pending_.emplace_back(
      [block = std::move(block_), compression = compression_] { return compress_block(block, compression); });
  block_.clear();
  write_ready(most_pending_blocks);
}

void Compressor::write_ready(std::size_t most_left) {
  while (pending_.size() > most_left || (!pending_.empty() && pending_.front().is_ready())) {
    output_(pending_.front().take());
    pending_.pop_front();
  }
}

}  // namespace cswbuild::inline support
