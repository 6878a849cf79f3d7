#pragma once

#include <curl/curl.h>

#include <memory>
#include <mutex>
#include <vector>

#include "support/http/http.h"
#include "support/http/roots.h"

namespace cswbuild::inline support {

// Private to the HTTP code: no other header includes libcurl's.

/// A pair of libcurl handles that carries one request at a time, and keeps its sockets open in between.
struct Connection {
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{curl_multi_init(), curl_multi_cleanup};
  std::unique_ptr<CURL, void (*)(CURL*)> easy{curl_easy_init(), curl_easy_cleanup};

  template <class Value>
  void set(CURLoption option, Value value) const {
    curl_easy_setopt(easy.get(), option, value);
  }
};

/// The settings and the idle connections that the requests of one transport share.
class ConnectionPool {
 public:
  explicit ConnectionPool(HttpOptions options) : options_(std::move(options)) {}

  /// A connection that is set up for this URL.
  Connection take(const Url& url);
  void give_back(Connection connection);
  [[nodiscard]] const HttpOptions& options() const { return options_; }

 private:
  Connection idle_or_new();
  void set_tls(const Connection& connection);
  void set_proxy_tls(const Connection& connection);

  HttpOptions options_;
  std::mutex mutex_;
  std::vector<Connection> idle_;
  std::optional<TrustRoots> roots_;
  std::optional<TrustRoots> proxy_roots_;
};

/// One request and its answer, on the thread that asks and reads. It follows no redirect.
HttpResponse send_once(const std::shared_ptr<ConnectionPool>& pool, const HttpRequest& request);

}  // namespace cswbuild::inline support
