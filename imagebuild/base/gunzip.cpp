#include "imagebuild/base/gunzip.h"

#include <isa-l/igzip_lib.h>

#include <utility>

#include "support/error.h"

namespace cswbuild::imagebuild {
namespace {

class GunzipReader final : public Reader {
 public:
  explicit GunzipReader(std::unique_ptr<Reader> source) : source_(std::move(source)) {
    isal_inflate_init(&state_);
    is_gzip_ = start_member();
  }

  std::size_t read(std::span<char> buffer) override {
    if (!is_gzip_) {
      const std::size_t count = pending().copy(buffer.data(), buffer.size());
      position_ += count;
      return count;
    }
    std::size_t count = 0;
    while (count == 0 && !ended_) {
      count = inflate_into(buffer);
      if (state_.block_state == ISAL_BLOCK_FINISH && !start_member()) {
        skip_the_rest();  // Padding.
      }
    }
    return count;
  }

 private:
  /// At least two bytes, unless the source has ended.
  std::string_view pending() {
    if (input_.size() - position_ < 2 && !source_ended_) {
      const std::string more = read_some(*source_, 256 * KiB);
      source_ended_ = more.empty();
      input_ = input_.substr(std::exchange(position_, 0)) + more;
    }
    return std::string_view(input_).substr(position_);
  }

  bool start_member() {
    isal_inflate_reset(&state_);
    state_.crc_flag = ISAL_GZIP;
    return pending().starts_with("\x1f\x8b");
  }

  std::size_t inflate_into(std::span<char> buffer) {
    const std::size_t available = pending().size();
    const auto room = static_cast<std::uint32_t>(std::min<std::size_t>(buffer.size(), GiB));
    state_.next_in = reinterpret_cast<std::uint8_t*>(input_.data() + position_);
    state_.avail_in = available;
    state_.next_out = reinterpret_cast<std::uint8_t*>(buffer.data());
    state_.avail_out = room;
    const int status = isal_inflate(&state_);
    position_ += available - state_.avail_in;
    const bool is_cut = available == 0 && state_.avail_out == room && state_.block_state != ISAL_BLOCK_FINISH;
    if (status != ISAL_DECOMP_OK || is_cut) {
      skip_the_rest();  // A wrong digest is the truer cause.
      throw Error(Failure::usage, "it is no readable tar archive: its gzip stream is damaged",
                  "name a base whose layers are tar archives: plain, gzip or zstd");
    }
    return room - state_.avail_out;
  }

  void skip_the_rest() {
    ended_ = true;
    if (!source_ended_) {
      drain(*source_, [](std::string_view) {});
    }
  }

  std::unique_ptr<Reader> source_;
  std::string input_;
  std::size_t position_ = 0;
  inflate_state state_{};
  bool is_gzip_ = false;
  bool source_ended_ = false;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Reader> gunzipped(std::unique_ptr<Reader> source) {
  return std::make_unique<GunzipReader>(std::move(source));
}

}  // namespace cswbuild::imagebuild
