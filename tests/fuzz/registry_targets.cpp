// Logins, and a registry's answers. No target opens a connection.

#include <array>
#include <chrono>
#include <utility>

#include "registry/remote/auth.h"
#include "registry/remote/download.h"
#include "registry/remote/login.h"
#include "registry/remote/referrers_api.h"
#include "registry/remote/refusal.h"
#include "registry/remote/upload.h"
#include "scoped_variable.h"
#include "support/http/retry.h"
#include "support/text/text.h"
#include "targets.h"

namespace cswbuild::fuzz {
namespace {

Url registry_url() { return Url::parse("https://a.example/v2/b/c/manifests/1"); }

/// `PATH` holds only the file's folder, so that no helper of this machine runs.
bool finds_login(const fs::path& auth_file) {
  const ScopedVariable file("REGISTRY_AUTH_FILE", auth_file.string());
  const ScopedVariable path("PATH", auth_file.parent_path().string());
  const ScopedVariable home("HOME", auth_file.parent_path().string());
  return registry::find_login(registry::Location::parse("a.example/b/c:1")).has_value();
}

void fuzz_auth_file(std::string_view input) { expect_parsed(finds_login(as_file("login/auth.json", input))); }

void fuzz_credential_helper(std::string_view input) {
  static const fs::path auth_file = [] {
    fs::permissions(as_file("helper/docker-credential-a", "#!/bin/sh\nexec /bin/cat \"$HOME/answer\"\n"),
                    fs::perms::owner_all);
    return as_file("helper/auth.json", R"({"credHelpers":{"a.example":"a"}})");
  }();
  as_file("helper/answer", input);
  expect_parsed(finds_login(auth_file));
}

/// Lines of `name: value`, an empty line, and the body.
HttpResponse answer_of(int status, std::string_view input) {
  const auto [head, body] = split_once(input, "\n\n").value_or(std::pair(input, std::string_view()));
  HttpResponse answer{.status = status, .url = registry_url(), .body = open_bytes(std::string(body))};
  for (const std::string_view line : lines(head)) {
    if (const auto header = split_once(line, ": ")) {
      answer.headers.emplace_back(header->first, header->second);
    }
  }
  return answer;
}

/// The headers are the registry's challenge, and the body is the token server's answer.
void fuzz_token(std::string_view input) {
  const auto server = [&](const HttpRequest& request) {
    const bool is_challenged = request.url.text() == registry_url().text() && request.headers.empty();
    return answer_of(is_challenged ? 401 : 200, input);
  };
  const Transport transport =
      registry::with_auth(server, {.registry = registry_url(), .scope = "repository:b/c:pull", .find_login = [] {
                                     return std::optional<registry::Login>();
                                   }});
  expect_parsed(transport({.url = registry_url()}).status == 200);
}

void fuzz_refusal(std::string_view input) {
  for (const int status : std::array{400, 401, 429}) {
    HttpResponse answer = answer_of(status, input);
    const Error error = registry::refusal(answer, "push");
    check_law("it is one line", [&] { return !contains(error.what(), "\n"); });
  }
}

void fuzz_retry_after(std::string_view input) {
  const auto pause = retry_after({.headers = {{"Retry-After", std::string(input)}}});
  expect_parsed(pause.has_value());
  check_law("it is a day at most", [&] { return pause >= std::chrono::hours(0) && pause <= std::chrono::hours(24); });
}

void fuzz_upload_address(std::string_view input) {
  const Url next = registry::upload_address(answer_of(202, input));
  check_law("it never leads to `http`", [&] { return next.scheme != "http"; });
}

/// The input is the first page, and any other is empty.
void fuzz_referrers(std::string_view input) {
  bool is_first = true;
  const auto get = [&](const Url& /*page*/) {
    HttpResponse answer = answer_of(200, input);
    std::string body = read_all(*answer.body, MiB, "the page");
    if (!std::exchange(is_first, false)) {
      answer.headers = {{"Content-Type", std::string(registry::media_type::index)}};
      body = R"({"schemaVersion":2,"manifests":[]})";
    }
    return std::pair(std::move(answer), std::move(body));
  };
  expect_parsed(registry::read_referrers_api(get, registry_url(), "the referrers").has_value());
}

/// A blob of eight bytes breaks off after four. The input answers the first request for the rest.
void fuzz_resumed_blob(std::string_view input) {
  int requests = 0;
  const auto server = [&](const HttpRequest& /*request*/) {
    return ++requests == 2 ? answer_of(206, input) : answer_of(200, "\n\nabcd");
  };
  const auto blob = registry::open_download(server, registry_url(), 8, {.sleep = [](auto /*pause*/) {}}, "pull");
  const std::string bytes = read_all(*blob, MiB, "the blob");
  check_law("what has arrived stays", [&] { return bytes.starts_with("abcd"); });
}

}  // namespace

std::vector<Target> registry_targets() {
  return {
      {"auth-file",
       fuzz_auth_file,
       {R"({"auths":{"a.example/b":{"auth":"dTpw"},"d.example":{}},"credHelpers":{"d.example":"e"}})",
        R"({"auths":{"https://a.example/v1/":{"username":"u","password":"p","identitytoken":"t"}}})"}},
      {"credential-helper", fuzz_credential_helper, {R"({"ServerURL":"a.example","Username":"<token>","Secret":"s"})"}},
      {"token",
       fuzz_token,
       {"WWW-Authenticate: Bearer realm=\"https://t.example/t\",service=\"s\",scope=\"repository:d:pull\"\n\n"
        R"({"access_token":"t","expires_in":60})"}},
      {"refusal",
       fuzz_refusal,
       {"\n\n"
        R"({"errors":[{"code":"DENIED","message":"no","detail":[1]}]})",
        "\n\n<p>no"}},
      {"retry-after", fuzz_retry_after, {"120", "Wed, 21 Oct 2015 07:28:00 GMT"}},
      {"upload-address", fuzz_upload_address, {"Location: ../uploads/1?_state=a", "Location: https://b.example/v2/1"}},
      {"referrers",
       fuzz_referrers,
       {"Content-Type: application/vnd.oci.image.index.v1+json\nLink: <?last=1>; rel=\"next\"\n\n"
        R"({"schemaVersion":2,"manifests":[{"mediaType":"a/b","size":1,"digest":"sha256:)" +
        std::string(64, '0') + "\"}]}"}},
      {"resumed-blob", fuzz_resumed_blob, {"Content-Range: bytes 4-7/8\n\nefgh"}},
  };
}

}  // namespace cswbuild::fuzz
