#include "registry/endpoint.h"

#include <fmt/core.h>

#include "registry/auth.h"
#include "registry/docker_hub.h"
#include "registry/refusal.h"
#include "support/retry.h"
#include "support/text.h"

namespace cswbuild::registry {
namespace {

constexpr std::chrono::seconds greeting_timeout(6);

/// It carries no login.
HttpResponse greet(const Transport& transport, const Url& root) {
  const RetryPolicy brief{.attempts = 3,
                          .first_pause = std::chrono::milliseconds(50),
                          .longest_pause = std::chrono::seconds(5),
                          .give_up_after = greeting_timeout / 2};
  return with_retries(transport, brief)({.url = root, .stall_timeout = greeting_timeout});
}

/// Trusting nothing spares it the loading of the roots. A certificate that is bad is never a reason for plain HTTP.
bool speaks_tls(const Url& root, bool plain_http) {
  try {
    greet(make_transport({.verify_tls = false}), root);
    return true;
  } catch (const Error& error) {
    if (server_lacks_tls(error)) {
      return false;
    }
    if (error.code() != "network") {
      return true;
    }
    // Port 443 may be closed while 80 is open, and a proxy may refuse to tunnel.
    if (root.port.empty() || (plain_http && !root.is_loopback())) {
      return false;
    }
    throw;
  }
}

Error unreachable(const Error& error, const Location& location) {
  if (server_lacks_tls(error)) {
    return {Failure::unfinished, fmt::format("the registry `{}` does not speak TLS", location.host),
            "pass `--plain-http` if you trust the network between here and there", "tls"};
  }
  const auto cause = split_once(error.what(), "`: ");
  if (!cause) {
    return error;
  }
  return {
      Failure::unfinished, fmt::format("cannot reach the registry `{}`: {}", location.host, cause->second),
      error.code() == "tls"
          ? "if your site has its own certificate authority, pass its PEM file with `--ca-cert`"
          : "check the host and the port, that the registry is running, and the `https_proxy` and `no_proxy` variables",
      error.code()};
}

Endpoint reach(const Location& location, const StoreOptions& options) {
  const bool is_hub = location.host == docker_hub::name;
  const auto host = is_hub ? std::string(docker_hub::api_host) : location.host;
  const auto repository = (is_hub && !contains(location.repository, "/") ? "library/" : "") + location.repository;

  auto root = Url::parse(fmt::format("https://{}/v2/", host));
  if ((options.plain_http || root.is_loopback()) && !speaks_tls(root, options.plain_http)) {
    root = Url::parse(fmt::format("http://{}/v2/", host));
  }
  // A registry may take minutes to move a large blob into its storage before it answers.
  const auto wire = make_transport(
      {.extra_roots = options.ca_certs, .extra_pem = options.ca_pem, .stall_timeout = std::chrono::minutes(2)});
  const auto transport = with_auth(wire, {.registry = root,
                                          .scope = fmt::format("repository:{}:{}", repository,
                                                               options.access == Access::push ? "pull,push" : "pull"),
                                          .find_login = [=] { return login_for(location, options); }});

  auto response = greet(wire, root);
  // Harbor and Nexus refuse a nameless greeting, and yet let anyone pull from a public repository.
  if (response.status == 401 && (options.access == Access::push || login_for(location, options))) {
    response = with_retries(transport)({.url = root});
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
  const auto address = session.header("Location");
  if (session.status != 202 || !address) {
    throw refusal(session, fmt::format("open an upload in `{}/{}`", location.host, location.repository));
  }
  const Url target = session.url.resolve(*address);
  if (session.url.scheme == "https" && target.scheme != "https") {
    throw Error(Failure::unfinished,
                fmt::format("`{}` wants uploads at `{}`, which is not encrypted", location.host, target.origin()),
                "have the registry's proxy set `X-Forwarded-Proto`", "tls");
  }
  try {
    return endpoint.transport({.method = "DELETE", .url = target}).status / 100 == 2;
  } catch (const Error& error) {
    if (error.code() != "unauthorized") {  // A token service may keep the right to delete from those who push.
      throw;
    }
    return false;
  }
}

Endpoint connect_to_registry(const Location& location, const StoreOptions& options) {
  try {
    return reach(location, options);
  } catch (const Error& error) {
    const bool is_about_registry = contains(error.what(), "/v2/`: ");
    if (is_about_registry && (error.code() == "network" || error.code() == "tls")) {
      throw unreachable(error, location);
    }
    throw;
  }
}

}  // namespace cswbuild::registry
