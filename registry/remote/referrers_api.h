#pragma once

#include <optional>
#include <string>
#include <vector>

#include "registry/oci.h"
#include "registry/remote/pages.h"

namespace cswbuild::registry {

/// What the referrers API lists, from `first_page` on. Errors name `what`.
/// Nothing where the registry lacks that API. It should say so with 404, but may refuse the login or send a web page.
std::optional<std::vector<Digest>> read_referrers_api(const GetDocument& get, const Url& first_page,
                                                      const std::string& what);

}  // namespace cswbuild::registry
