#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/http/url.h"
#include "support/stream.h"

namespace cswbuild::inline support {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
  std::string method = "GET";
  Url url;
  Headers headers;
  Opener body;  ///< Opened again for each attempt. An error that it throws reaches the caller as it is.
  std::uint64_t body_size = 0;
  std::optional<std::chrono::milliseconds> stall_timeout;  ///< In place of the transport's own.
  bool accept_gzip = false;  ///< The server may compress the body, which is read decompressed.
};

struct ContentRange {
  std::uint64_t first = 0;
  std::uint64_t total = 0;
};

struct HttpResponse {
  int status = 0;
  Url url;  ///< After redirects.
  Headers headers;
  std::unique_ptr<Reader> body;  ///< Arrives as it is read; never null.

  /// The first header of this name, in any case.
  [[nodiscard]] std::optional<std::string> header(std::string_view name) const;

  /// "bytes 10-19/500", of a partial answer.
  [[nodiscard]] std::optional<ContentRange> content_range() const;
};

struct HttpOptions {
  std::vector<fs::path> extra_roots;  ///< PEM files, or hashed folders, trusted beside the system's roots.
  std::string extra_pem;              ///< More such roots, as text.
  std::optional<fs::path> client_certificate;
  std::optional<fs::path> client_key;  ///< Unset where the certificate's file holds it.
  bool verify_tls = true;
  std::optional<std::string> proxy;  ///< Unset: as the proxy variables say.
  std::chrono::milliseconds connect_timeout = std::chrono::seconds(15);
  std::chrono::milliseconds stall_timeout = std::chrono::seconds(60);  ///< For no byte in either direction.
};

/// Sends a request, and returns once the headers of the answer are in. Any status is an answer. No answer is an
/// `Error` with the code `network` (worth another try) or `tls` (not worth one). Wrappers such as authentication
/// and retries take one of these and make another. Safe to call from many threads.
using Transport = std::function<HttpResponse(const HttpRequest&)>;

/// Speaks HTTP through libcurl and keeps connections open. It follows redirects, and leaves `Authorization` behind
/// when one leads to another origin. Credentials in the URL are sent as Basic authentication.
Transport make_transport(const HttpOptions& options);

/// Whether the error says that the server answered a TLS handshake with something that is no TLS.
bool server_lacks_tls(const Error& error);

/// The value of an `Authorization` header.
std::string basic_authorization(const Credentials& credentials);

}  // namespace cswbuild::inline support
