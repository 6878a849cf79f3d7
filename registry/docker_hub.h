#pragma once

#include <string_view>

/// Docker Hub goes by one name in references, by another on the wire and by a third in `config.json`.
namespace cswbuild::registry::docker_hub {

constexpr std::string_view name = "docker.io";
constexpr std::string_view api_host = "registry-1.docker.io";
constexpr std::string_view login_key = "https://index.docker.io/v1/";

}  // namespace cswbuild::registry::docker_hub
