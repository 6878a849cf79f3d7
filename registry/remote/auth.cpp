#include "registry/remote/auth.h"

#include <fmt/core.h>

#include <mutex>
#include <utility>

#include "registry/remote/challenge.h"
#include "registry/remote/refusal.h"
#include "support/held.h"
#include "support/http/retry.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::registry {
namespace {

/// The scope that a request to mount needs beside the usual one; else empty.
std::string mount_scope(const Url& url) {
  for (const auto parameter : split(url.query, "&")) {
    if (parameter.starts_with("from=")) {
      return fmt::format("repository:{}:pull", percent_decode(parameter.substr(5)));
    }
  }
  return {};
}

/// "push to `team/worker`", for the scope `repository:team/worker:pull,push`.
std::string purpose_of(std::string_view scope) {
  const std::size_t start = scope.find(':') + 1;
  return fmt::format("{} `{}`",
                     scope.ends_with("push") ? "push to" : (scope.ends_with("pull") ? "pull from" : "delete from"),
                     scope.substr(start, scope.rfind(':') - start));
}

/// Bearer where it is offered, else Basic.
std::optional<Challenge> best_challenge(const HttpResponse& response) {
  std::optional<Challenge> basic;
  for (const auto& [name, value] : response.headers) {
    if (to_lower(name) != "www-authenticate") {
      continue;
    }
    for (auto& challenge : parse_challenges(value)) {
      if (challenge.scheme == "bearer") {
        return challenge;
      }
      if (challenge.scheme == "basic") {
        basic = challenge;
      }
    }
  }
  return basic;
}

bool says_token_expired(const HttpResponse& response) {
  const auto challenge = best_challenge(response);
  return challenge && challenge->parameter("error") == "invalid_token";
}

HttpRequest token_request(Url realm, const std::string& service, const std::vector<std::string>& scopes,
                          const std::optional<Login>& login) {
  if (!service.empty()) {
    realm = realm.with_query("service", service);
  }
  for (const auto& scope : scopes) {
    realm = realm.with_query("scope", scope);
  }
  if (login && login->credentials != Credentials{}) {
    realm.credentials = login->credentials;
  }
  return {.url = std::move(realm)};
}

HttpRequest oauth_request(const Url& realm, const std::string& service, const std::vector<std::string>& scopes,
                          const Login& login) {
  std::string joined;
  for (const auto& scope : scopes) {
    joined += scope + ' ';
  }
  const auto form =
      fmt::format("grant_type=refresh_token&client_id=cswbuild&refresh_token={}&service={}&scope={}",
                  percent_encode(login.identity_token), percent_encode(service), percent_encode(trim(joined)));
  return {.method = "POST",
          .url = realm,
          .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
          .body = bytes_opener(form),
          .body_size = form.size()};
}

std::string read_token(HttpResponse& response) {
  // No parser's message is passed on, since it may quote the token.
  const auto json = Json::parse(read_all(*response.body, MiB, "the token server's answer"), nullptr, false);
  for (const char* name : {"token", "access_token"}) {
    const auto token = json.find(name);
    if (token != json.end() && token->is_string() && !token->get<std::string>().empty()) {
      return token->get<std::string>();
    }
  }
  throw Error(Failure::unfinished, fmt::format("the token server `{}` answered with no token", response.url.shown()),
              "tell the registry's administrator",
              json.is_discarded() ? Code::network : Code::none);  // It may be cut short.
}

class Authenticator {
 public:
  Authenticator(Transport next, AuthOptions options)
      : next_(std::move(next)), options_(std::move(options)), scope_(options_.scope) {}

  HttpResponse send(const HttpRequest& request) {
    if (request.url.origin() != options_.registry.origin()) {
      return next_(request);
    }
    const auto extra_scope = mount_scope(request.url);
    auto authorization = current(extra_scope);

    // The first renewal may only pick up another thread's token, which can itself have expired or lack a scope.
    bool may_outlive_token = true;
    for (bool is_fresh = false;;) {
      HttpRequest authorized = request;
      if (!authorization.empty()) {
        authorized.headers.emplace_back("Authorization", authorization);
      }
      auto response = next_(authorized);
      if (response.status != 401 || response.url.origin() != options_.registry.origin()) {
        return response;
      }

      const std::scoped_lock lock(mutex_);
      if (is_fresh && !(says_token_expired(response) && std::exchange(may_outlive_token, false))) {
        throw refused(cause_of(std::move(authorized), response));
      }
      auto& shared = authorizations_[extra_scope];
      is_fresh = shared == authorization;
      if (is_fresh) {
        if (!take_challenge(response)) {
          throw refused(cause_of(std::move(authorized), response));
        }
        shared = answer_challenge(extra_scope);
      }
      authorization = shared;
    }
  }

 private:
  std::string current(const std::string& extra_scope) {
    const std::scoped_lock lock(mutex_);
    auto& authorization = authorizations_[extra_scope];
    if (authorization.empty() && challenge_) {
      authorization = answer_challenge(extra_scope);
    }
    return authorization;
  }

  void look_for_login() {
    try {
      if (!std::exchange(has_looked_, true)) {
        login_ = options_.find_login();
      }
    } catch (const Error& error) {
      login_failure_ = error;  // What is public can be had all the same.
    }
  }

  /// Whether there is a challenge that can be answered. Harbor offers Basic to a token that has expired, and nothing
  /// for a project that it lacks, so neither displaces Bearer.
  bool take_challenge(const HttpResponse& response) {
    look_for_login();
    auto offered = best_challenge(response);
    if (offered && (offered->scheme == "bearer" || (!challenge_ && login_))) {
      widen_scope(offered->parameter("scope"));
      challenge_ = std::move(offered);
    }
    return challenge_.has_value();
  }

  /// Registries differ in the right that deleting needs, and Quay refuses a token request that names `delete`. So that
  /// right is asked for only once the registry has named it.
  void widen_scope(const std::string& demanded) {
    const std::string resource = scope_.substr(0, scope_.rfind(':') + 1);
    for (const std::string_view scope : split(demanded, " ")) {
      for (const std::string_view right : {"delete", "*"}) {
        if (scope.starts_with(resource) && contains(scope.substr(resource.size()), right) && scope_ == options_.scope) {
          scope_ += fmt::format(",{}", right);
        }
      }
    }
  }

  std::string answer_challenge(const std::string& extra_scope) {
    if (held(challenge_).scheme != "bearer") {
      return basic_authorization(held(login_).credentials);
    }
    return "Bearer " + (login_ && !login_->registry_token.empty() ? login_->registry_token : fetch_token(extra_scope));
  }

  /// The answer to a HEAD has no body to say it in.
  std::string cause_of(HttpRequest request, HttpResponse& response) const {
    try {
      if (request.method == "HEAD") {
        request.method = "GET";
        response = next_(request);
      }
      return response.status == 401 ? short_line(stated_cause(response)) : "";
    } catch (const Error&) {
      return "";
    }
  }

  /// The demanded scopes come first, since some registries read only one; but not ahead of one of ours that is wider.
  [[nodiscard]] std::vector<std::string> scopes(const std::string& extra_scope) const {
    std::vector<std::string> all;
    const auto demanded = held(challenge_).parameter("scope");
    for (const auto scope : split(demanded, " ")) {
      const auto resource = scope.substr(0, scope.rfind(':') + 1);
      const bool is_ours = options_.scope.starts_with(resource) || authorizations_.contains(std::string(scope));
      if (!is_ours) {
        all.emplace_back(scope);
      }
    }
    all.push_back(scope_);
    if (!extra_scope.empty()) {
      all.push_back(extra_scope);
    }
    return all;
  }

  [[nodiscard]] Url realm() const {
    const auto text = held(challenge_).parameter("realm");
    if (text.starts_with("https://") || (text.starts_with("http://") && options_.registry.scheme == "http")) {
      return Url::parse(text);
    }
    throw Error(Failure::unfinished,
                fmt::format("the registry `{}` sends logins to `{}`, which is not an `https` address",
                            address_of(options_.registry), short_line(text)),
                "ask the registry's administrator to correct its token realm");
  }

  std::string fetch_token(const std::string& extra_scope) {
    const auto service = held(challenge_).parameter("service");
    const bool is_oauth = login_ && !login_->identity_token.empty();
    HttpResponse response;
    if (is_oauth) {
      response = next_(oauth_request(realm(), service, scopes(extra_scope), *login_));
    }
    if (!is_oauth || response.status == 404) {
      response = next_(token_request(realm(), service, scopes(extra_scope), login_));
    }
    if (response.status == 200) {
      return read_token(response);
    }
    if (response.status == 400 || response.status == 401 || response.status == 403) {
      throw refused();
    }
    if (const auto asked = is_transient(response.status) ? retry_after(response) : std::nullopt) {
      RetryPolicy().pause(1, asked);  // Whoever tries again sees only the error.
    }
    throw Error(Failure::unfinished,
                fmt::format("the token server `{}` answered with status {}", response.url.shown(), response.status),
                "try again later, or tell the registry's administrator",
                is_transient(response.status) ? Code::network : Code::none);
  }

  [[nodiscard]] Error refused(std::string_view cause = {}) const {
    const auto address = address_of(options_.registry);
    const auto start = fmt::format("cannot {}: the registry `{}`", purpose_of(scope_), address);
    if (contains(cause, "project") && contains(cause, "not found")) {
      return {Failure::unfinished, fmt::format("{} has no such project ({})", start, cause),
              "check the first part of the repository's name; in Harbor a project must be made first",
              Code::unauthorized};
    }
    if (login_failure_) {
      return *login_failure_;
    }
    const bool says_more = !cause.empty() && !contains(to_lower(cause), "authentication required");
    return {Failure::unfinished,
            fmt::format("{} {}{}", start, login_ ? "refused " + login_->source : "needs a login, and none was found",
                        says_more ? fmt::format(" ({})", cause) : ""),
            login_hint(address), Code::unauthorized};
  }

  const Transport next_;
  const AuthOptions options_;
  std::string scope_;
  std::mutex mutex_;  ///< Held while a token is fetched, so that one serves all the threads.
  bool has_looked_ = false;
  std::optional<Login> login_;
  std::optional<Error> login_failure_;
  std::optional<Challenge> challenge_;
  std::map<std::string, std::string> authorizations_;  ///< By the extra scope.
};

}  // namespace

Transport with_auth(Transport next, AuthOptions options) {
  return [authenticator = std::make_shared<Authenticator>(std::move(next), std::move(options))](
             const HttpRequest& request) { return authenticator->send(request); };
}

}  // namespace cswbuild::registry
