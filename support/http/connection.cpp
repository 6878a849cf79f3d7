#include "support/http/connection.h"

#include <algorithm>
#include <array>

#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

/// The `no_proxy` variable as it bears on `url`, in the one spelling that libcurl understands. That has no ports.
std::string hosts_without_proxy(const Url& url) {
  const auto listed = environment_variable("no_proxy").value_or(environment_variable("NO_PROXY").value_or(""));
  const std::string origin = url.origin();
  const std::string port = origin.substr(origin.rfind(':'));
  std::string hosts;
  for (auto host : split(listed, ", \t")) {
    if (host == "*") {
      return "*";
    }
    if (host.ends_with(port) && (host.starts_with('[') || std::ranges::count(host, ':') == 1)) {
      host.remove_suffix(port.size());
    }
    if (host.starts_with('[') && host.ends_with(']')) {
      host = trim(host, "[]");
    }
    if (!hosts.empty()) {
      hosts += ',';
    }
    hosts += host.starts_with("*.") ? host.substr(1) : host;
  }
  return hosts;
}

bool may_use_tls_proxy(const HttpOptions& options) {
  const auto is_tls = [](const std::optional<std::string>& proxy) {
    return proxy && to_lower(*proxy).starts_with("https:");
  };
  constexpr std::array variables = {"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"};
  return is_tls(options.proxy) ||
         std::ranges::any_of(variables, [&](const char* name) { return is_tls(environment_variable(name)); });
}

/// The options that tell libcurl the roots for a server, or for a proxy.
struct RootOptions {
  CURLoption file;
  CURLoption pem;
  CURLoption folders;
};

void trust(const Connection& connection, const RootOptions& options, TrustRoots& roots) {
  // The paths that libcurl was built with, if any, need not exist on this machine.
  connection.set(options.file, nullptr);
  connection.set(options.folders, roots.folders.empty() ? nullptr : roots.folders.c_str());
  if (!roots.pem.empty()) {
    curl_blob pem{.data = roots.pem.data(), .len = roots.pem.size(), .flags = CURL_BLOB_NOCOPY};
    connection.set(options.pem, &pem);
  }
}

}  // namespace

Connection ConnectionPool::take(const Url& url) {
  Connection connection = idle_or_new();
  connection.set(CURLOPT_URL, url.text().c_str());
  connection.set(CURLOPT_USERAGENT, "cswbuild");
  connection.set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});  // Its only flow control is the socket's.
  connection.set(CURLOPT_NOSIGNAL, 1L);
  connection.set(CURLOPT_QUICK_EXIT, 1L);  // Never wait for a name lookup that has timed out.
  connection.set(CURLOPT_TCP_KEEPALIVE, 1L);
  connection.set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  connection.set(CURLOPT_CONNECTTIMEOUT_MS, long{options_.connect_timeout.count()});
  connection.set(CURLOPT_BUFFERSIZE, long{128 * KiB});
  connection.set(CURLOPT_UPLOAD_BUFFERSIZE, long{512 * KiB});
  if (options_.proxy) {
    connection.set(CURLOPT_PROXY, options_.proxy->c_str());
    connection.set(CURLOPT_NOPROXY, "");
  } else {
    connection.set(CURLOPT_NOPROXY, url.is_loopback() ? "*" : hosts_without_proxy(url).c_str());
  }
  if (url.scheme == "https") {
    set_tls(connection);
  }
  if (may_use_tls_proxy(options_)) {
    set_proxy_tls(connection);
  }
  return connection;
}

void ConnectionPool::give_back(Connection connection) {
  curl_easy_reset(connection.easy.get());
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(connection));
}

Connection ConnectionPool::idle_or_new() {
  static const bool ready = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
  if (!ready) {
    throw Error(Failure::unfinished, "cannot start libcurl");
  }
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    return {};
  }
  Connection connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

void ConnectionPool::set_tls(const Connection& connection) {
  if (options_.client_certificate) {
    connection.set(CURLOPT_SSLCERT, options_.client_certificate->c_str());
    connection.set(CURLOPT_KEYPASSWD, "");  // Else OpenSSL asks for one on the terminal.
  }
  if (options_.client_key) {
    connection.set(CURLOPT_SSLKEY, options_.client_key->c_str());
  }

  if (!options_.verify_tls) {
    connection.set(CURLOPT_CAINFO, nullptr);
    connection.set(CURLOPT_CAPATH, nullptr);
    connection.set(CURLOPT_SSL_VERIFYPEER, 0L);
    connection.set(CURLOPT_SSL_VERIFYHOST, 0L);
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (!roots_) {
    roots_ = find_trust_roots(options_.extra_roots, options_.extra_pem);
  }
  trust(connection, {CURLOPT_CAINFO, CURLOPT_CAINFO_BLOB, CURLOPT_CAPATH}, *roots_);
}

void ConnectionPool::set_proxy_tls(const Connection& connection) {
  const std::scoped_lock lock(mutex_);
  if (!proxy_roots_) {
    proxy_roots_ = find_trust_roots({}, {});
  }
  trust(connection, {CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAINFO_BLOB, CURLOPT_PROXY_CAPATH}, *proxy_roots_);
}

}  // namespace cswbuild::inline support
