#pragma once

#include <optional>
#include <vector>

#include "support/http/url.h"

namespace cswbuild::resolver {

/// What `uv auth login` has stored: each service's URL, with its credentials. A damaged store has none, as for uv.
std::vector<Url> read_uv_logins();

/// The login of the service whose path is the longest that leads to `url`, for the user that `url` names, if any.
std::optional<Credentials> find_uv_login(const std::vector<Url>& services, const Url& url);

}  // namespace cswbuild::resolver
