#pragma once

#include <functional>

#include "registry/remote/endpoint.h"
#include "registry/store.h"
#include "support/http/retry.h"

namespace cswbuild::registry {

/// One repository of a registry, through the distribution protocol. `connect` is called on first use.
std::unique_ptr<Store> open_remote(const Location& location, std::function<Endpoint()> connect,
                                   const RetryPolicy& policy = {});

}  // namespace cswbuild::registry
