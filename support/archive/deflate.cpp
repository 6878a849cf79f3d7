#include "support/archive/deflate.h"

#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "support/error.h"
#include "support/stream.h"

namespace cswbuild::inline support {
namespace {

/// The header of a block that holds one uncompressed byte: its kind, its length, and the length's complement.
constexpr std::string_view one_stored_byte("\0\x01\0\xfe\xff", 5);

/// Compresses all but the first byte, which the rest may refer to. The result lasts until this thread's next call.
std::string_view deflate_after_first_byte(std::string_view bytes, isal_zstream& state) {
  thread_local std::vector<std::uint8_t> workspace(ISAL_DEF_LVL2_DEFAULT);
  thread_local std::string output;
  output.resize(std::max(output.size(), bytes.size() + bytes.size() / 64 + KiB));
  auto* const input = reinterpret_cast<std::uint8_t*>(const_cast<char*>(bytes.data()));

  isal_deflate_init(&state);
  state.level = 2;
  state.level_buf = workspace.data();
  state.level_buf_size = workspace.size();
  state.flush = FULL_FLUSH;
  state.next_in = input + 1;
  state.avail_in = bytes.size() - 1;
  state.next_out = reinterpret_cast<std::uint8_t*>(output.data());
  state.avail_out = output.size();
  // ISA-L stops before its work is done only where the output is full.
  if (isal_deflate_set_dict(&state, input, 1) != COMP_OK || isal_deflate(&state) != COMP_OK || state.avail_out == 0) {
    throw Error(Failure::unfinished, "gzip compression failed", "try `--compression zstd`");
  }
  return {output.data(), state.total_out};
}

}  // namespace

// On x86-64, ISA-L 2.30 hashes the address of its state by mistake when it handles the first byte of a stream, so the
// same layer could get two digests. A stream that starts with a dictionary never runs that code. The first byte is
// therefore stored as it is, and becomes the dictionary for the rest.
std::string deflate_block(std::string_view bytes, isal_zstream& state) {
  if (bytes.empty()) {
    return {};
  }
  std::string blocks = std::string(one_stored_byte) + bytes.front();
  if (bytes.size() > 1) {
    blocks += deflate_after_first_byte(bytes, state);
  }
  return blocks;
}

}  // namespace cswbuild::inline support
