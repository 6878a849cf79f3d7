#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cswbuild::registry {

/// Among the helpers, it stands for the auth files.
constexpr std::string_view auth_files_helper = "containers-auth.json";

/// The `credential-helpers` of the `registries.conf` that podman would read, and of its drop-in files.
std::vector<std::string> configured_credential_helpers();

}  // namespace cswbuild::registry
