#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cswbuild::inline support {

/// Bytes that are read once, front to back.
class Reader {
 public:
  Reader() = default;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  virtual ~Reader() = default;

  /// Fills the front of `buffer` and returns how much; 0 only at the end. A reader that checks its bytes throws
  /// no later than that last call, so read to the end.
  virtual std::size_t read(std::span<char> buffer) = 0;

  /// How many bytes there are in all, where that is known beforehand.
  [[nodiscard]] virtual std::optional<std::uint64_t> size() const { return std::nullopt; }
};

/// Opens the same bytes as often as it is called, which makes a retry trivial.
using Opener = std::function<std::unique_ptr<Reader>()>;

/// Takes bytes in order.
using Sink = std::function<void(std::string_view)>;

std::unique_ptr<Reader> open_bytes(std::string bytes);
Opener bytes_opener(std::string bytes);

/// Shows `observe` every piece that is read, and then one empty piece at the end.
std::unique_ptr<Reader> observed(std::unique_ptr<Reader> reader, Sink observe);

void drain(Reader& reader, const Sink& sink);

/// Reads the rest for the sake of the reader's own checks.
void skip_to_end(Reader& reader);

/// The rest of the bytes. More than `limit` of them is an error that names `what` and the limit.
std::string read_all(Reader& reader, std::uint64_t limit, std::string_view what);

/// The first `count` bytes, or all if there are fewer.
std::string read_some(Reader& reader, std::size_t count);

constexpr std::uint64_t KiB = 1024;
constexpr std::uint64_t MiB = 1024 * KiB;
constexpr std::uint64_t GiB = 1024 * MiB;

}  // namespace cswbuild::inline support
