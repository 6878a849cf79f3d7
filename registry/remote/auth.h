#pragma once

#include <functional>

#include "registry/remote/login.h"
#include "support/http/http.h"

namespace cswbuild::registry {

struct AuthOptions {
  Url registry;                                      ///< Requests to any other origin pass untouched.
  std::string scope;                                 ///< "repository:team/worker:pull,push".
  std::function<std::optional<Login>()> find_login;  ///< Called once, and only if the registry asks who we are.
};

/// Answers Basic and Bearer challenges, and gets a new token whenever the old one is refused. A request to mount a
/// blob gets a token that may also pull from its source. A login that is refused, or needed and missing, is an error
/// with the code `unauthorized`, unless it is missing because `find_login` threw: then that is the error.
Transport with_auth(Transport next, AuthOptions options);

}  // namespace cswbuild::registry
