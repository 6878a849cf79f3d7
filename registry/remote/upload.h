#pragma once

#include <atomic>
#include <limits>

#include "registry/remote/endpoint.h"
#include "support/http/retry.h"

namespace cswbuild::registry {

/// Sends blobs to one repository: each in one request, or in chunks where that fails. Safe to share between threads.
class Uploader {
 public:
  /// `name` is the repository's, for messages.
  Uploader(std::string name, RetryPolicy policy) : name_(std::move(name)), policy_(std::move(policy)) {}

  /// `session` is an answer that has opened an upload already. The registry checks the digest.
  void upload(const Endpoint& endpoint, const Blob& blob, std::optional<HttpResponse> session);

 private:
  static constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

  HttpResponse fill(const Transport& transport, const HttpResponse& session, const Blob& blob, std::uint64_t& limit);

  std::string name_;
  RetryPolicy policy_;
  std::atomic<std::uint64_t> body_limit_ = unlimited;  ///< What status 413 has taught us.
};

/// Where an upload goes on after this answer. It never leads from `https` to `http`.
Url upload_address(const HttpResponse& answer);

}  // namespace cswbuild::registry
