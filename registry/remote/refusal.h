#pragma once

#include <string>
#include <string_view>

#include "support/http/http.h"

namespace cswbuild::registry {

/// "DENIED: no access". The body may be empty, cut short, or a proxy's page.
std::string stated_cause(HttpResponse& response);

/// The error for an answer that the protocol does not expect, with the registry's own words for it.
/// `action` completes "cannot ...": "upload blob `sha256:...` to `registry.example/worker`".
Error refusal(HttpResponse& response, std::string_view action);

/// "registry.example:5000".
std::string address_of(const Url& url);

std::string login_hint(std::string_view address);

/// A server's text as one short line without control characters.
std::string short_line(std::string_view text);

}  // namespace cswbuild::registry
