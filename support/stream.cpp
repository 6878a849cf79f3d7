#include "support/stream.h"

#include <fmt/core.h>

#include "support/error.h"

namespace cswbuild::inline support {
namespace {

class BytesReader final : public Reader {
 public:
  explicit BytesReader(std::shared_ptr<const std::string> bytes) : bytes_(std::move(bytes)) {}

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = bytes_->copy(buffer.data(), buffer.size(), position_);
    position_ += count;
    return count;
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return bytes_->size(); }

 private:
  std::shared_ptr<const std::string> bytes_;
  std::size_t position_ = 0;
};

class ObservedReader final : public Reader {
 public:
  ObservedReader(std::unique_ptr<Reader> inner, Sink observe)
      : inner_(std::move(inner)), observe_(std::move(observe)) {}

  std::size_t read(std::span<char> buffer) override {
    if (ended_) {
      return 0;
    }
    const std::size_t count = inner_->read(buffer);
    observe_({buffer.data(), count});
    ended_ = count == 0;
    return count;
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return inner_->size(); }

 private:
  std::unique_ptr<Reader> inner_;
  Sink observe_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Reader> open_bytes(std::string bytes) {
  return std::make_unique<BytesReader>(std::make_shared<const std::string>(std::move(bytes)));
}

Opener bytes_opener(std::string bytes) {
  return [shared = std::make_shared<const std::string>(std::move(bytes))] {
    return std::make_unique<BytesReader>(shared);
  };
}

std::unique_ptr<Reader> observed(std::unique_ptr<Reader> reader, Sink observe) {
  return std::make_unique<ObservedReader>(std::move(reader), std::move(observe));
}

void drain(Reader& reader, const Sink& sink) {
  constexpr std::uint64_t largest_piece = 256 * KiB;
  const std::size_t capacity = std::min(reader.size().value_or(largest_piece), largest_piece - 1) + 1;
  const auto buffer = std::make_unique_for_overwrite<char[]>(capacity);
  while (const std::size_t count = reader.read({buffer.get(), capacity})) {
    sink({buffer.get(), count});
  }
}

void skip_to_end(Reader& reader) {
  drain(reader, [](std::string_view /*piece*/) {});
}

std::string read_all(Reader& reader, std::uint64_t limit, std::string_view what) {
  const auto enforce_limit = [&](std::uint64_t size) {
    if (size > limit) {
      const std::string amount = limit % MiB == 0 ? fmt::format("{} MiB", limit / MiB) : fmt::format("{} bytes", limit);
      throw Error(Failure::usage, fmt::format("{} is larger than the limit of {}", what, amount),
                  "check that it is what you meant to name", Code::too_large);
    }
  };
  enforce_limit(reader.size().value_or(0));
  std::string bytes;
  bytes.reserve(reader.size().value_or(0));
  drain(reader, [&](std::string_view piece) {
    enforce_limit(bytes.size() + piece.size());
    bytes += piece;
  });
  return bytes;
}

std::string read_some(Reader& reader, std::size_t count) {
  std::string bytes;
  for (std::size_t got = 1; got > 0 && bytes.size() < count;) {
    const std::size_t filled = bytes.size();
    bytes.resize(std::min(count, std::max<std::size_t>(filled * 2, 4 * KiB)));  // `count` may be only a generous limit.
    got = reader.read(std::span(bytes).subspan(filled));
    bytes.resize(filled + got);
  }
  return bytes;
}

}  // namespace cswbuild::inline support
