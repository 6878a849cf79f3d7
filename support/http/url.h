#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/error.h"

namespace cswbuild::inline support {

struct Credentials {
  std::string username;
  std::string password;

  bool operator==(const Credentials&) const = default;
};

/// An absolute `http`, `https` or `file` URL that keeps its password to itself.
class Url {
 public:
  /// The error for a malformed URL does not show its password either.
  static Url parse(std::string_view text);
  static Url from_path(const fs::path& path);

  /// A link on the page at this URL. The credentials stay only while the origin does.
  [[nodiscard]] Url resolve(std::string_view link) const;

  /// With `name=value` added to the query, percent-encoded.
  [[nodiscard]] Url with_query(std::string_view name, std::string_view value) const;

  /// For a request: all but the credentials and the fragment.
  [[nodiscard]] std::string text() const;

  /// For messages: without the query too, which may hold a signature, and with a token in the path masked.
  [[nodiscard]] std::string shown() const;

  /// "https://host:443".
  [[nodiscard]] std::string origin() const;
  [[nodiscard]] bool is_loopback() const;

  /// What a `file` URL names. Nothing for another scheme.
  [[nodiscard]] std::optional<fs::path> local_path() const;

  std::string scheme;
  std::optional<Credentials> credentials;  ///< Percent-decoded.
  std::string host;                        ///< Lower case; an IPv6 address has its brackets.
  std::string port;                        ///< Empty for the scheme's own.
  std::string path;                        ///< Still percent-encoded, as the query is.
  std::string query;
  std::string fragment;
};

/// Leaves unreserved characters, and those in `keep`, as they are.
std::string percent_encode(std::string_view text, std::string_view keep = {});
std::string percent_decode(std::string_view text);

}  // namespace cswbuild::inline support
