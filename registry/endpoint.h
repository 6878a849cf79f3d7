#pragma once

#include "registry/store.h"
#include "support/http.h"

namespace cswbuild::registry {

/// A repository on a registry that has answered.
struct Endpoint {
  Url url;              ///< "https://registry.example/v2/team/worker/".
  Transport transport;  ///< It logs in, but does not retry.
};

/// Finds out whether the registry speaks TLS, and logs in. One that does not answer is an error within seconds.
Endpoint connect_to_registry(const Location& location, const StoreOptions& options);

}  // namespace cswbuild::registry
