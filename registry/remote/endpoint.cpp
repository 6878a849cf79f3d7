#include "registry/remote/endpoint.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "registry/docker_hub.h"
#include "registry/remote/auth.h"
#include "registry/remote/certificates.h"
#include "registry/remote/refusal.h"
#include "registry/remote/upload.h"
#include "support/http/retry.h"
#include "support/text/text.h"

namespace cswbuild::registry {
namespace {

constexpr std::chrono::seconds greeting_timeout(6);

/// It carries no login. Silence gets a short wait and then a full one, so that a wrong address fails within seconds.
HttpResponse greet(const Transport& transport, const Url& root, const StoreOptions& options) {
  const RetryPolicy brief{.attempts = std::min(3, options.retries + 1),
                          .first_pause = std::chrono::milliseconds(50),
                          .longest_pause = std::chrono::seconds(5),
                          .give_up_after = greeting_timeout * 2 / 3};
  auto patience = options.retries > 0 ? greeting_timeout / 2 : greeting_timeout;
  const Transport attempt = [&](HttpRequest request) {
    request.stall_timeout = std::min(options.timeout, std::exchange(patience, greeting_timeout));
    return transport(request);
  };
  return with_retries(attempt, brief)({.url = root});
}

/// Trusting nothing spares it the loading of the roots. A certificate that is bad is never a reason for plain HTTP.
bool speaks_tls(const Url& root, const StoreOptions& options) {
  try {
    greet(make_transport({.verify_tls = false}), root, options);
    return true;
  } catch (const Error& error) {
    if (server_lacks_tls(error)) {
      return false;
    }
    if (error.code() != Code::network) {
      return true;
    }
    // Port 443 may be closed while 80 is open, and a proxy may refuse to tunnel.
    if (root.port.empty() || (options.plain_http && !root.is_loopback())) {
      return false;
    }
    throw;
  }
}

const char* hint_for_registry(Unanswered::Tls fault) {
  switch (fault) {
    case Unanswered::Tls::sound:
      return "check the host and the port, that the registry is running, and the `https_proxy` and `no_proxy` "
             "variables";
    case Unanswered::Tls::absent:
      return "pass `--plain-http` if you trust the network between here and there";
    case Unanswered::Tls::client_certificate:
      return "if the registry wants a client certificate, pass `--client-cert` and `--client-key`: PEM, with no "
             "passphrase";
    case Unanswered::Tls::wrong_name:
      return "call the registry by a name that its certificate lists";
    case Unanswered::Tls::expired:
      return "check this machine's clock, or ask the registry's administrator to renew the certificate";
    default:
      return "if your site has its own certificate authority, name its PEM file with `--ca-cert` or the setting "
             "`ca-cert`";
  }
}

Error unreachable(const Unanswered& greeting, const Location& location) {
  return {greeting.tls == Unanswered::Tls::absent
              ? fmt::format("the registry `{}` does not speak TLS", location.host)
              : fmt::format("cannot reach the registry `{}`: {}", location.host, greeting.cause),
          hint_for_registry(greeting.tls), greeting};
}

/// A search that fails is reported only if the registry insists on a login.
bool has_login(const Location& location, const StoreOptions& options) {
  try {
    return login_for(location, options).has_value();
  } catch (const Error&) {
    return false;
  }
}

Endpoint reach(const Location& location, const StoreOptions& options) {
  const bool is_hub = location.host == docker_hub::name;
  const auto host = is_hub ? std::string(docker_hub::api_host) : location.host;
  const auto repository = (is_hub && !contains(location.repository, "/") ? "library/" : "") + location.repository;

  auto root = Url::parse(fmt::format("https://{}/v2/", host));
  if ((options.plain_http || root.is_loopback()) && !speaks_tls(root, options)) {
    root = Url::parse(fmt::format("http://{}/v2/", host));
  }
  const auto wire = make_transport(connection_options(location.host, options));
  const auto transport = with_auth(wire, {.registry = root,
                                          .scope = fmt::format("repository:{}:{}", repository,
                                                               options.access == Access::pull ? "pull" : "pull,push"),
                                          .find_login = [=] { return login_for(location, options); }});

  auto response = greet(wire, root, options);
  const RetryPolicy policy{.attempts = options.retries + 1};
  if (is_transient(response.status) && options.retries > 0) {
    policy.pause(1, retry_after(response));
    response = with_retries(wire, {.attempts = options.retries})({.url = root});
  }
  // Harbor and Nexus refuse a nameless greeting, and yet let anyone pull from a public repository.
  if (response.status == 401 && (options.access != Access::pull || has_login(location, options))) {
    response = with_retries(transport, policy)({.url = root});
  }
  if (response.status != 200 && response.status != 401) {
    throw refusal(response, fmt::format("use `{}`", location.host));
  }
  return {root.resolve("./" + repository + '/'), transport};
}

}  // namespace

std::optional<Login> login_for(const Location& location, const StoreOptions& options) {
  if (!options.credentials) {
    return find_login(location);
  }
  return Login{.credentials = *options.credentials,
               .source = fmt::format("the credentials of `{}`", options.credentials->username)};
}

bool try_upload(const Endpoint& endpoint, const Location& location) {
  auto session = endpoint.transport({.method = "POST", .url = endpoint.url.resolve("./blobs/uploads/")});
  if (session.status != 202) {
    throw refusal(session, fmt::format("open an upload in `{}/{}`", location.host, location.repository));
  }
  const Url target = upload_address(session);
  try {
    return endpoint.transport({.method = "DELETE", .url = target}).status / 100 == 2;
  } catch (const Error& error) {
    if (error.code() != Code::unauthorized) {  // A token service may keep the right to delete from those who push.
      throw;
    }
    return false;
  }
}

Endpoint connect_to_registry(const Location& location, const StoreOptions& options) {
  try {
    return reach(location, options);
  } catch (const Error& error) {
    if (const Unanswered* request = error.unanswered(); request != nullptr && request->path.ends_with("/v2/")) {
      throw unreachable(*request, location);
    }
    throw;
  }
}

}  // namespace cswbuild::registry
