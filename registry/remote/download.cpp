#include "registry/remote/download.h"

#include <fmt/core.h>

#include <algorithm>

#include "registry/remote/refusal.h"

namespace cswbuild::registry {
namespace {

class ResumingDownload final : public Reader {
 public:
  ResumingDownload(Transport transport, Url url, std::uint64_t size, RetryPolicy policy, std::string action)
      : transport_(std::move(transport)),
        url_(std::move(url)),
        size_(size),
        policy_(std::move(policy)),
        action_(std::move(action)) {}

  std::size_t read(std::span<char> buffer) override {
    for (int attempt = 1;; ++attempt) {
      try {
        return read_on(buffer);
      } catch (const Error& error) {
        if (error.code() != Code::network) {
          throw;
        }
        if (response_.body && delivered_ == size_) {
          return 0;
        }
        if (attempt >= policy_.attempts) {
          throw;
        }
      }
      response_.body.reset();
      policy_.pause(attempt, retry_after(response_));
    }
  }

 private:
  std::size_t read_on(std::span<char> buffer) {
    if (!response_.body) {
      request_rest();
    }
    while (position_ < delivered_) {
      if (take(buffer.first(std::min<std::uint64_t>(buffer.size(), delivered_ - position_))) == 0) {
        return 0;
      }
    }
    const std::size_t count = take(buffer);
    delivered_ += count;
    return count;
  }

  std::size_t take(std::span<char> buffer) {
    const std::size_t count = response_.body->read(buffer);
    position_ += count;
    // With no stated length, a connection that is cut looks like the end. A range may be served in part.
    if (count == 0 && position_ < size_ && (response_.status == 206 || !response_.header("Content-Length"))) {
      throw Error(Failure::unfinished,
                  fmt::format("cannot {}: it ends after {} of {} bytes", action_, position_, size_),
                  "try again later, or tell the registry's administrator", Code::network);
    }
    return count;
  }

  void request_rest() {
    response_ = {};
    if (delivered_ > 0 && ranges_work_) {
      response_ = transport_({.url = url_, .headers = {{"Range", fmt::format("bytes={}-", delivered_)}}});
      const auto range = response_.header("Content-Range").value_or("");
      if (response_.status == 206 && range.starts_with(fmt::format("bytes {}-", delivered_))) {
        position_ = delivered_;
        return;
      }
      ranges_work_ = response_.status == 429 || response_.status == 503;
    }
    if (delivered_ == 0 || (!ranges_work_ && response_.status != 200)) {
      response_ = transport_({.url = url_});
    }
    position_ = 0;
    if (response_.status != 200) {
      const Error error = refusal(response_, action_);
      response_.body.reset();
      throw is_transient(response_.status) ? Error(error.failure(), error.what(), error.hint(), Code::network) : error;
    }
  }

  Transport transport_;
  Url url_;
  std::uint64_t size_;
  RetryPolicy policy_;
  std::string action_;
  HttpResponse response_;
  std::uint64_t position_ = 0;  ///< In the blob, of the response's next byte.
  std::uint64_t delivered_ = 0;
  bool ranges_work_ = true;
};

}  // namespace

std::unique_ptr<Reader> open_download(Transport transport, Url url, std::uint64_t size, RetryPolicy policy,
                                      std::string action) {
  return std::make_unique<ResumingDownload>(std::move(transport), std::move(url), size, std::move(policy),
                                            std::move(action));
}

}  // namespace cswbuild::registry
