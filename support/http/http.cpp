#include "support/http/http.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/http/connection.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

constexpr int max_redirects = 10;

bool is_authorization(const Headers::value_type& header) { return to_lower(header.first) == "authorization"; }

void check_request(const HttpRequest& request) {
  if (request.url.scheme != "http" && request.url.scheme != "https") {
    throw Error(Failure::unfinished, fmt::format("`{}` is not an HTTP address", request.url.shown()));
  }
  constexpr std::string_view line_enders("\r\n\0", 3);
  for (const auto& [name, value] : request.headers) {
    if ((name + value).find_first_of(line_enders) == std::string::npos) {
      continue;
    }
    throw Error(Failure::unfinished,
                fmt::format("the `{}` header for `{}` holds a line break", percent_encode(name), request.url.shown()));
  }
}

bool is_redirect(int status) {
  return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

HttpRequest redirected(HttpRequest request, int status, std::string_view location) {
  Url target;
  try {
    target = request.url.resolve(location);
  } catch (const Error& error) {
    throw Error(Failure::unfinished, fmt::format("`{}` redirects badly: {}", request.url.shown(), error.what()));
  }
  if (request.url.scheme == "https" && target.scheme != "https") {
    throw Error(Failure::unfinished,
                fmt::format("`{}` redirects to `{}`, which is not encrypted", request.url.shown(), target.shown()),
                "ask the server's administrator to have it redirect to an `https` address", Code::tls);
  }
  if (target.origin() != request.url.origin()) {
    std::erase_if(request.headers, is_authorization);
  }
  if (status == 303 && request.method != "HEAD") {
    request.method = "GET";
    request.body = nullptr;
  }
  request.url = std::move(target);
  return request;
}

}  // namespace

std::optional<std::string> HttpResponse::header(std::string_view name) const {
  const auto wanted = to_lower(name);
  for (const auto& [key, value] : headers) {
    if (to_lower(key) == wanted) {
      return value;
    }
  }
  return std::nullopt;
}

std::optional<ContentRange> HttpResponse::content_range() const {
  const std::string text = header("Content-Range").value_or("");
  const auto parts = split(text, " -/");
  if (status != 206 || parts.size() != 4) {
    return std::nullopt;
  }
  const auto first = parse_unsigned(parts[1]);
  const auto total = parse_unsigned(parts[3]);
  return first && total ? std::optional(ContentRange{*first, *total}) : std::nullopt;
}

Transport make_transport(const HttpOptions& options) {
  return [pool = std::make_shared<ConnectionPool>(options)](const HttpRequest& first) {
    HttpRequest request = first;
    for (int redirects = 0; redirects <= max_redirects; ++redirects) {
      if (request.url.credentials && std::ranges::none_of(request.headers, is_authorization)) {
        request.headers.emplace_back("Authorization", basic_authorization(*request.url.credentials));
      }
      check_request(request);
      auto response = send_once(pool, request);
      const auto location = response.header("Location");
      if (!is_redirect(response.status) || !location) {
        return response;
      }
      request = redirected(std::move(request), response.status, *location);
    }
    throw Error(Failure::unfinished,
                fmt::format("`{}` redirects more than {} times", first.url.shown(), max_redirects));
  };
}

bool server_lacks_tls(const Error& error) {
  return error.unanswered() != nullptr && error.unanswered()->tls == Unanswered::Tls::absent;
}

std::string basic_authorization(const Credentials& credentials) {
  return "Basic " + to_base64(credentials.username + ':' + credentials.password);
}

}  // namespace cswbuild::inline support
