#include "registry/remote/upload.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "registry/remote/refusal.h"

namespace cswbuild::registry {
namespace {

/// Carries an error of a blob's source, which has had its own retries, past those of the upload.
struct SourceFailure : std::exception {
  explicit SourceFailure(Error error) : cause(std::move(error)) {}
  Error cause;
};

class UploadSource final : public Reader {
 public:
  explicit UploadSource(Opener open) : open_(std::move(open)) {}

  std::size_t read(std::span<char> buffer) override {
    try {
      if (!reader_) {
        reader_ = open_();
      }
      return reader_->read(buffer);
    } catch (const Error& error) {
      throw SourceFailure(error);
    }
  }

 private:
  Opener open_;
  std::unique_ptr<Reader> reader_;
};

/// The size to try after a body of `size` bytes has failed. S3 takes no part below 5 MiB; nginx's default cap is 1 MiB.
std::optional<std::uint64_t> smaller_chunk(std::uint64_t size) {
  for (const std::uint64_t chunk : {16 * MiB, 5 * MiB, 512 * KiB}) {
    if (chunk < size) {
      return chunk;
    }
  }
  return std::nullopt;
}

HttpRequest closing_request(const Url& address, const Blob& blob) {
  return {.method = "PUT",
          .url = address.with_query("digest", blob.descriptor.digest.text()),
          .headers = {{"Content-Type", "application/octet-stream"}}};
}

HttpResponse send_whole_blob(const Transport& transport, const Url& address, const Blob& blob) {
  HttpRequest request = closing_request(address, blob);
  request.body = [&] { return std::make_unique<UploadSource>(blob.open); };
  request.body_size = blob.descriptor.size;
  return transport(request);
}

/// Registries differ in the status and the `Range` that they answer a chunk with, so only the final digest decides.
HttpResponse send_blob_in_chunks(const Transport& transport, Url address, const Blob& blob, std::uint64_t chunk_size) {
  UploadSource source(blob.open);
  for (std::uint64_t offset = 0;;) {
    std::string chunk = read_some(source, chunk_size);
    const std::uint64_t size = chunk.size();
    if (size == 0) {
      return transport(closing_request(address, blob));
    }
    auto response = transport({.method = "PATCH",
                               .url = address,
                               .headers = {{"Content-Type", "application/octet-stream"},
                                           {"Content-Range", fmt::format("{}-{}", offset, offset + size - 1)}},
                               .body = bytes_opener(std::move(chunk)),
                               .body_size = size});
    if (response.status / 100 != 2) {
      return response;
    }
    if (response.header("Location")) {
      address = upload_address(response);
    }
    offset += size;
  }
}

}  // namespace

Url upload_address(const HttpResponse& answer) {
  const auto location = answer.header("Location");
  if (!location) {
    throw Error(Failure::unfinished, fmt::format("`{}` opened an upload without saying where", address_of(answer.url)),
                "check that no proxy in front of the registry drops the `Location` header");
  }
  Url address = answer.url.resolve(*location);
  if (answer.url.scheme == "https" && address.scheme != "https") {
    throw Error(
        Failure::unfinished,
        fmt::format("`{}` wants uploads at `{}`, which is not encrypted", address_of(answer.url), address.origin()),
        "ask the registry's administrator to have its proxy set `X-Forwarded-Proto`", Code::tls);
  }
  return address;
}

void Uploader::upload(const Endpoint& endpoint, const Blob& blob, std::optional<HttpResponse> session) {
  std::uint64_t limit = body_limit_;
  // A half-received upload cannot be resumed everywhere, so each attempt has a session of its own.
  const Transport attempt = [&](const HttpRequest& start) {
    for (;;) {
      auto opened = session ? *std::exchange(session, std::nullopt) : endpoint.transport(start);
      if (opened.status != 202) {
        return opened;
      }
      auto response = fill(endpoint.transport, opened, blob, limit);
      const auto smaller = smaller_chunk(std::min(limit, blob.descriptor.size));
      if (response.status != 413 || !smaller) {
        return response;
      }
      limit = *smaller;
      body_limit_ = std::min(limit, body_limit_.load());
    }
  };
  try {
    auto response = with_retries(attempt, policy_)({.method = "POST", .url = endpoint.url.resolve("./blobs/uploads/")});
    if (response.status != 201) {
      throw refusal(response, fmt::format("upload blob `{}` to `{}`", blob.descriptor.digest.text(), name_));
    }
  } catch (const SourceFailure& failure) {
    throw Error(failure.cause);
  }
}

/// Leaves in `limit` the size of body that the next attempt should keep to.
HttpResponse Uploader::fill(const Transport& transport, const HttpResponse& session, const Blob& blob,
                            std::uint64_t& limit) {
  const Url address = upload_address(session);
  const std::uint64_t size = blob.descriptor.size;
  const bool is_chunked = size > limit;
  HttpResponse response;
  try {
    response =
        is_chunked ? send_blob_in_chunks(transport, address, blob, limit) : send_whole_blob(transport, address, blob);
  } catch (const Error&) {
    limit = smaller_chunk(std::min(limit, size)).value_or(limit);  // Some proxies just hang up on a large body.
    throw;
  }
  const bool chunks_failed = is_chunked && response.status != 201 && response.status != 413;
  const bool can_go_back = chunks_failed && size <= body_limit_;
  if (can_go_back && response.status != 429 && response.status != 503) {
    limit = body_limit_;
  }
  if (response.status == 404 || response.status == 416 || (can_go_back && !is_transient(response.status))) {
    throw Error(Failure::unfinished,
                fmt::format("`{}` lost the upload of blob `{}`, with status {}", name_, blob.descriptor.digest.text(),
                            response.status),
                "try again later, or tell the registry's administrator", Code::network);
  }
  return response;
}

}  // namespace cswbuild::registry
