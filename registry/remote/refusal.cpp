#include "registry/remote/refusal.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::registry {
namespace {

std::string refusal_hint(const HttpResponse& response, std::string_view cause) {
  if (contains(to_lower(cause), "immutable")) {
    return "that tag cannot be moved: choose another `--tag`";
  }
  if (contains(cause, "NAME_")) {
    return "check the repository's name; some registries need it to be made first";
  }
  switch (response.status) {
    case 401:
    case 403:
      return "check that your account may use this repository; " + login_hint(address_of(response.url));
    case 405:
      return "the registry may be read-only or a mirror: choose another, or ask its administrator";
    case 413:
      return "the registry or a proxy limits the size of a request: ask its administrator to raise the limit";
    case 429:
      return "the registry limits the rate of requests: try again later";
    default:
      return response.status >= 500 ? "try again later, or tell the registry's administrator"
                                    : "check that the address is that of a container registry";
  }
}

}  // namespace

std::string stated_cause(HttpResponse& response) {
  std::string body;
  try {
    body = read_some(*response.body, 16 * KiB);
    return read_json(body, "the answer", [](const Json& json) {
      const auto& first = json.at("errors").at(0);
      return fmt::format("{}: {}", first.value("code", ""), first.value("message", ""));
    });
  } catch (const Error&) {
    return trim(body).starts_with('<') ? "" : body;
  }
}

Error refusal(HttpResponse& response, std::string_view action) {
  const auto cause = short_line(stated_cause(response));
  const auto message = fmt::format("cannot {}: the registry answered with status {}{}", action, response.status,
                                   cause.empty() ? "" : " (" + cause + ")");
  if (cause.starts_with("DIGEST_INVALID")) {
    return {Failure::unfinished, message, "the bytes were damaged: try again with `--no-cache`", Code::digest_mismatch};
  }
  if (cause.starts_with("MANIFEST_BLOB_UNKNOWN") || (response.status == 400 && cause.starts_with("BLOB_UNKNOWN"))) {
    return {Failure::unfinished, message, "the registry may be collecting garbage: try again later",
            Code::blob_missing};
  }
  const bool is_denied = response.status == 401 || response.status == 403;
  return {Failure::unfinished, message, refusal_hint(response, cause), is_denied ? Code::unauthorized : Code::none};
}

std::string address_of(const Url& url) { return url.port.empty() ? url.host : url.host + ':' + url.port; }

std::string login_hint(std::string_view address) {
  return fmt::format(
      "run `podman login {0}` or `docker login {0}`; for the registry that you push to, "
      "`CSWBUILD_USERNAME` and `CSWBUILD_PASSWORD` work too",
      address);
}

std::string short_line(std::string_view text) {
  std::string line(trim(text).substr(0, 300));
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c > '~'; }, ' ');
  return line;
}

}  // namespace cswbuild::registry
