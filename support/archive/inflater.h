#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

struct inflate_state;

namespace cswbuild::inline support {

/// Undoes deflate with ISA-L, which is some three times as fast as zlib.
class Inflater {
 public:
  enum class Framing { none, gzip };

  explicit Inflater(Framing framing);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater();

  /// Takes from the front of `input`, fills the front of `output`, and says how much, which may be 0.
  /// Nothing if the stream is damaged, or if it needs more and `input` is empty.
  std::optional<std::size_t> inflate(std::string_view& input, std::span<char> output);

  [[nodiscard]] bool has_ended() const;

  /// Gets ready for another stream.
  void restart();

 private:
  Framing framing_;
  std::unique_ptr<inflate_state> state_;
};

}  // namespace cswbuild::inline support
