#pragma once

#include <optional>
#include <string>

#include "base/host/built_in_paths.h"
#include "support/entry.h"

namespace cswbuild::base {

/// One PEM file, at `path`, of the certificates that the interpreter's OpenSSL trusts on this machine; nothing if it
/// has none. Whatever else their files hold, such as a private key, stays behind. They are read when it is opened.
std::optional<Entry> trust_bundle(std::string path, const BuiltInPaths& built_in);

}  // namespace cswbuild::base
