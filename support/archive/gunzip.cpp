#include "support/archive/gunzip.h"

#include "support/archive/inflater.h"
#include "support/error.h"

namespace cswbuild::inline support {
namespace {

class GunzipReader final : public Reader {
 public:
  explicit GunzipReader(Reader& source) : source_(source) { is_gzip_ = is_at_member(); }

  std::size_t read(std::span<char> buffer) override {
    if (!is_gzip_) {
      fetch(1);
      const std::size_t count = input_.copy(buffer.data(), buffer.size());
      input_.remove_prefix(count);
      return count;
    }
    std::size_t count = 0;
    while (count == 0 && !inflater_.has_ended()) {
      count = inflate(buffer);
    }
    return count;
  }

 private:
  /// Leaves at least `count` bytes in `input_`, unless the source has ended.
  void fetch(std::size_t count) {
    if (input_.size() < count && !source_ended_) {
      constexpr std::size_t piece_size = 256 * KiB;
      std::string more = read_some(source_, piece_size);
      source_ended_ = more.size() < piece_size;
      piece_ = std::move(more.insert(0, input_));
      input_ = piece_;
    }
  }

  /// ISA-L forgets which fields a header has if it gets that in two pieces, so this fetches a whole one.
  bool is_at_member() {
    fetch(128 * KiB);
    return input_.starts_with("\x1f\x8b");
  }

  std::size_t inflate(std::span<char> buffer) {
    fetch(1);
    const auto count = inflater_.inflate(input_, buffer);
    if (!count) {
      skip_the_rest();
      throw Error(Failure::usage, "its gzip stream is damaged", {}, Code::bad_archive);
    }
    if (inflater_.has_ended() && is_at_member()) {
      inflater_.restart();
    } else if (inflater_.has_ended()) {
      skip_the_rest();  // Padding.
    }
    return *count;
  }

  void skip_the_rest() {
    if (!source_ended_) {
      skip_to_end(source_);
    }
  }

  Reader& source_;
  std::string piece_;
  std::string_view input_;  ///< What is left of `piece_`.
  Inflater inflater_{Inflater::Framing::gzip};
  bool is_gzip_ = false;
  bool source_ended_ = false;
};

}  // namespace

std::unique_ptr<Reader> gunzipped(Reader& source) { return std::make_unique<GunzipReader>(source); }

}  // namespace cswbuild::inline support
