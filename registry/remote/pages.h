#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/http/http.h"

namespace cswbuild::registry {

/// The answer to a GET, and its body if the status is 200.
using GetDocument = std::function<std::pair<HttpResponse, std::string>(const Url&)>;

/// The target of `Link: <...>; rel="next"`.
std::optional<Url> next_page(const HttpResponse& response);

/// Sorted. Errors name `what`.
std::vector<std::string> read_tag_pages(const GetDocument& get, const Url& first_page, const std::string& what);

}  // namespace cswbuild::registry
