#pragma once

#include <string>

#include "registry/store.h"
#include "support/http/http.h"

namespace cswbuild::registry {

/// How to connect to `host` ("registry.example:5000"): as `options` say, with what Podman's and Docker's `certs.d`
/// folders hold for it. What this user may not read there is passed over.
HttpOptions connection_options(const std::string& host, const StoreOptions& options);

}  // namespace cswbuild::registry
