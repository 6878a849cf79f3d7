#include "support/http/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "support/credentials/credentials.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

constexpr std::string_view url_punctuation = ":/?#[]@!$&'()*+,;=%";

bool is_unreserved(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '.' ||
         c == '_' || c == '~';
}

Error malformed_url(std::string_view text, std::string_view cause) {
  const auto at = text.rfind('@');
  const auto rest = at == std::string_view::npos ? text : text.substr(at + 1);
  return Error::malformed(
      fmt::format("`{}{}` is not a valid URL: {}", at == std::string_view::npos ? "" : "***@",
                  percent_encode(without_credentials(rest.substr(0, rest.find('?'))), url_punctuation), cause));
}

/// Spaces and the like are encoded, as browsers and pip do. So is each `@` of the credentials but the last.
std::string with_legal_characters(std::string_view text) {
  std::string legal = percent_encode(trim(text), url_punctuation);
  const auto slashes = legal.find("//");
  if (slashes == std::string::npos || slashes != legal.find_first_of("/?#")) {
    return legal;
  }
  const auto start = slashes + 2;
  const auto authority = std::string_view(legal).substr(start, legal.find_first_of("/?#", start) - start);
  const auto at = authority.rfind('@');
  if (at == std::string_view::npos) {
    return legal;
  }
  return legal.replace(start, at, replace_all(authority.substr(0, at), "@", "%40"));
}

std::string up_to_query(const Url& url) {
  return fmt::format("{}://{}{}{}{}", url.scheme, url.host, url.port.empty() ? "" : ":", url.port, url.path);
}

class CurlUrl {
 public:
  /// A relative one is resolved against the one before.
  void set(std::string_view text) {
    const auto code =
        curl_url_set(handle_.get(), CURLUPART_URL, with_legal_characters(text).c_str(), CURLU_NON_SUPPORT_SCHEME);
    if (code != CURLUE_OK) {
      throw malformed_url(text, to_lower(curl_url_strerror(code)));
    }
    const auto scheme = get(CURLUPART_SCHEME);
    if (scheme != "http" && scheme != "https" && scheme != "file") {
      throw malformed_url(text, "it must start with `https://`, `http://` or `file://`");
    }
  }

  [[nodiscard]] Url value() const {
    Url url;
    url.scheme = get(CURLUPART_SCHEME);
    url.host = to_lower(get(CURLUPART_HOST));
    url.port = get(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
    url.path = get(CURLUPART_PATH);
    url.query = get(CURLUPART_QUERY);
    url.fragment = get(CURLUPART_FRAGMENT);
    Credentials login{percent_decode(get(CURLUPART_USER)), percent_decode(get(CURLUPART_PASSWORD))};
    if (login != Credentials{}) {
      url.credentials = std::move(login);
    }
    return url;
  }

 private:
  [[nodiscard]] std::string get(CURLUPart part, unsigned flags = 0) const {
    char* text = nullptr;
    if (curl_url_get(handle_.get(), part, &text, flags) != CURLUE_OK) {
      return {};
    }
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return text;
  }

  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_{curl_url(), curl_url_cleanup};
};

}  // namespace

Url Url::parse(std::string_view text) {
  CurlUrl parsed;
  parsed.set(text);
  return parsed.value();
}

Url Url::from_path(const fs::path& path) {
  if (path.empty()) {
    throw Error(Failure::usage, "an empty text is neither a URL nor a path");
  }
  Url url;
  url.scheme = "file";
  url.path = percent_encode(fs::absolute(path).lexically_normal().native(), "/");
  return url;
}

Url Url::resolve(std::string_view link) const {
  link = trim(link);
  const auto hash = std::min(link.find('#'), link.size());
  Url url = *this;
  if (hash > 0) {
    CurlUrl joined;
    joined.set(up_to_query(*this));
    joined.set(link.substr(0, hash));
    url = joined.value();
    if (!url.path.starts_with('/')) {  // As in `file:a`, whose text would then name a host.
      throw malformed_url(link, "its path is not absolute");
    }
    if (!url.credentials && url.origin() == origin()) {
      url.credentials = credentials;
    }
  }
  url.fragment = link.substr(std::min(hash + 1, link.size()));
  return url;
}

Url Url::with_query(std::string_view name, std::string_view value) const {
  Url url = *this;
  url.query += fmt::format("{}{}={}", query.empty() ? "" : "&", percent_encode(name), percent_encode(value));
  return url;
}

std::string Url::text() const { return query.empty() ? up_to_query(*this) : up_to_query(*this) + '?' + query; }

std::string Url::shown() const { return without_credentials(up_to_query(*this), Suspicion::usual); }

std::string Url::origin() const {
  if (scheme == "file") {
    return "file://";
  }
  const std::string_view usual_port = scheme == "https" ? "443" : "80";
  return fmt::format("{}://{}:{}", scheme, host, port.empty() ? usual_port : port);
}

bool Url::is_loopback() const {
  if (host == "localhost" || host == "[::1]") {
    return true;
  }
  in_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == 127;
}

std::optional<fs::path> Url::local_path() const {
  return scheme == "file" ? std::optional<fs::path>(percent_decode(path)) : std::nullopt;
}

std::string percent_encode(std::string_view text, std::string_view keep) {
  std::string encoded;
  encoded.reserve(text.size());
  for (const char c : text) {
    if (is_unreserved(c) || keep.find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  decoded.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = text[i] == '%' && i + 2 < text.size() ? from_hex(text.substr(i + 1, 2)) : std::nullopt;
    decoded += byte ? byte->front() : text[i];
    if (byte) {
      i += 2;
    }
  }
  return decoded;
}

}  // namespace cswbuild::inline support
