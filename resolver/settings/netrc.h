#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/http/url.h"

namespace cswbuild::resolver {

/// The text of `$NETRC`, else of `~/.netrc`. Empty where it cannot be read or is over 1 MiB.
std::string read_netrc();

/// The login for `host`, else the `default` one.
std::optional<Credentials> find_netrc_login(std::string_view netrc, std::string_view host);

}  // namespace cswbuild::resolver
