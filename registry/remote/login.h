#pragma once

#include <optional>
#include <string>

#include "registry/location.h"
#include "support/http/url.h"

namespace cswbuild::registry {

/// What proves to a registry who we are.
struct Login {
  Credentials credentials;
  std::string identity_token;  ///< An OAuth refresh token, in place of a password.
  std::string registry_token;  ///< A bearer token that is ready to send.
  std::string source;          ///< For messages: "the login in `/home/a/.docker/config.json`".
};

/// The login that `podman login` or `docker login` stored for this repository. The first place with one wins.
/// It may run credential helpers. A helper or a file that fails is an error only if no other has a login.
std::optional<Login> find_login(const Location& location);

}  // namespace cswbuild::registry
