#include "support/archive/inflater.h"

#include <isa-l/igzip_lib.h>

#include <algorithm>

#include "support/stream.h"

namespace cswbuild::inline support {

Inflater::Inflater(Framing framing) : framing_(framing), state_(std::make_unique_for_overwrite<inflate_state>()) {
  restart();
}

Inflater::~Inflater() = default;

std::optional<std::size_t> Inflater::inflate(std::string_view& input, std::span<char> output) {
  const auto offered = static_cast<std::uint32_t>(std::min<std::size_t>(input.size(), GiB));
  const auto room = static_cast<std::uint32_t>(std::min<std::size_t>(output.size(), GiB));
  state_->next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(input.data()));
  state_->avail_in = offered;
  state_->next_out = reinterpret_cast<std::uint8_t*>(output.data());
  state_->avail_out = room;
  const int status = isal_inflate(state_.get());
  const std::size_t taken = offered - std::min(offered, state_->avail_in);
  const std::size_t given = room - state_->avail_out;
  input.remove_prefix(taken);
  const bool is_stuck = taken == 0 && given == 0 && !has_ended();
  return status == ISAL_DECOMP_OK && !is_stuck ? std::optional(given) : std::nullopt;
}

bool Inflater::has_ended() const { return state_->block_state == ISAL_BLOCK_FINISH; }

void Inflater::restart() {
  isal_inflate_init(state_.get());
  state_->crc_flag = framing_ == Framing::gzip ? ISAL_GZIP : ISAL_DEFLATE;
}

}  // namespace cswbuild::inline support
