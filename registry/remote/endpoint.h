#pragma once

#include "registry/remote/login.h"
#include "registry/store.h"
#include "support/http/http.h"

namespace cswbuild::registry {

/// A repository on a registry that has answered.
struct Endpoint {
  Url url;              ///< "https://registry.example/v2/team/worker/".
  Transport transport;  ///< It logs in, but does not retry.
};

/// Finds out whether the registry speaks TLS, and logs in. One that does not answer is an error within seconds.
Endpoint connect_to_registry(const Location& location, const StoreOptions& options);

/// The login that `connect_to_registry` offers.
std::optional<Login> login_for(const Location& location, const StoreOptions& options);

/// Opens an upload, which takes the right to push, and sends nothing. Returns whether it could be cancelled again.
bool try_upload(const Endpoint& endpoint, const Location& location);

}  // namespace cswbuild::registry
