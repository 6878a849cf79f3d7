#include "registry/remote/login.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "registry/docker_hub.h"
#include "registry/remote/registries_conf.h"
#include "support/fs/path.h"
#include "support/process.h"
#include "support/text/encoding.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::registry {
namespace {

std::vector<fs::path> auth_files() {
  if (const auto file = environment_variable("REGISTRY_AUTH_FILE")) {
    return {*file};
  }
  std::vector<fs::path> files;
  const auto add = [&](const std::optional<fs::path>& folder, const char* name) {
    if (folder) {
      files.push_back(*folder / name);
    }
  };
  add(environment_variable("XDG_RUNTIME_DIR"), "containers/auth.json");
  if (!environment_variable("XDG_RUNTIME_DIR")) {
    add(fmt::format("/run/containers/{}", ::getuid()), "auth.json");
  }
  add(xdg_directory("XDG_CONFIG_HOME", ".config"), "containers/auth.json");
  add(environment_variable("DOCKER_CONFIG"), "config.json");
  if (!environment_variable("DOCKER_CONFIG")) {
    add(home_directory(), ".docker/config.json");
  }
  add(environment_variable("APPTAINER_CONFIGDIR"), "docker-config.json");
  if (!environment_variable("APPTAINER_CONFIGDIR")) {
    add(home_directory(), ".apptainer/docker-config.json");
  }
  add(environment_variable("SINGULARITY_CONFIGDIR"), "docker-config.json");
  if (!environment_variable("SINGULARITY_CONFIGDIR")) {
    add(home_directory(), ".singularity/docker-config.json");
  }
  return files;
}

/// A parser's message may quote the text, so none of it is passed on.
template <class Convert>
std::optional<Login> read_secret_json(std::string_view text, const std::string& what, Convert convert) {
  try {
    return read_json(text, what, convert);
  } catch (const Error& error) {
    if (error.code() != Code::malformed) {
      throw;
    }
    throw Error(Failure::usage, fmt::format("{} is not the JSON of a registry login", what),
                "repair or remove it, and log in again");
  }
}

std::optional<Login> ask_credential_helper(const std::string& name, const std::string& server) {
  const auto program = "docker-credential-" + name;
  const std::string hint = "repair the helper, or set `CSWBUILD_USERNAME` and `CSWBUILD_PASSWORD`";
  if (contains(name, "/") || !find_program(program)) {
    throw Error(Failure::unfinished, fmt::format("the credential helper `{}` is not on `PATH`", program), hint);
  }
  const auto result = run({program, "get"}, server);
  if (result.status != 0) {
    if (contains(result.output, "credentials not found")) {
      return std::nullopt;
    }
    throw Error(Failure::unfinished,
                fmt::format("`{} get` failed with status {} for `{}`", program, result.status, server), hint);
  }
  return read_secret_json(result.output, fmt::format("the output of `{}`", program), [&](const Json& json) {
    Login login{.credentials = {json.value("Username", ""), json.value("Secret", "")},
                .source = fmt::format("the login from `{}`", program)};
    if (login.credentials.password.empty()) {
      return std::optional<Login>();
    }
    if (login.credentials.username == "<token>") {
      login.identity_token = std::exchange(login.credentials, {}).password;
    }
    return std::optional(login);
  });
}

std::optional<Login> read_auth_entry(const Json& entry, const fs::path& file) {
  Login login{.credentials = {entry.value("username", ""), entry.value("password", "")},
              .identity_token = entry.value("identitytoken", ""),
              .registry_token = entry.value("registrytoken", ""),
              .source = fmt::format("the login in `{}`", file.native())};
  if (const auto auth = entry.value("auth", ""); !auth.empty()) {
    const auto decoded = from_base64(auth).value_or("");
    const auto parts = split_once(decoded, ":");
    if (!parts) {
      throw Error::malformed("`auth` is not a user and a password in base64");
    }
    login.credentials = {std::string(parts->first), std::string(parts->second)};
  }
  if (login.credentials == Credentials{} && login.identity_token.empty() && login.registry_token.empty()) {
    return std::nullopt;
  }
  return login;
}

/// A key is a host or a namespace on it. Where it is a URL, its host alone counts.
std::string auth_key_scope(std::string_view key) {
  if (key == docker_hub::login_key) {
    return std::string(docker_hub::name);
  }
  const auto url = split_once(key, "://");
  return to_lower(url ? url->second.substr(0, url->second.find('/')) : trim(key, "/"));
}

std::optional<Login> login_under(const Json& auths, std::string_view scope, const fs::path& file) {
  for (const auto& entry : auths.items()) {
    if (auto login = auth_key_scope(entry.key()) == scope ? read_auth_entry(entry.value(), file) : std::nullopt) {
      return login;
    }
  }
  return std::nullopt;
}

/// Goes on past a place that fails, and keeps the first failure.
class LoginSearch {
 public:
  explicit LoginSearch(const Location& location) : location_(location) {}

  std::optional<Login> find() {
    std::vector<std::string> helpers;
    attempt([&] {
      helpers = configured_credential_helpers();
      return std::nullopt;
    });
    if (std::ranges::count(helpers, auth_files_helper) == 0) {  // Docker and Apptainer write theirs all the same.
      helpers.emplace_back(auth_files_helper);
    }
    for (const std::string& helper : helpers) {
      if (auto login = helper == auth_files_helper ? in_files() : from_helper(helper, location_.host)) {
        return login;
      }
    }
    if (failure_) {
      throw Error(*failure_);
    }
    return std::nullopt;
  }

 private:
  std::optional<Login> attempt(const std::function<std::optional<Login>()>& look) {
    try {
      return look();
    } catch (const Error& error) {
      failure_ = failure_.value_or(error);
      return std::nullopt;
    }
  }

  std::optional<Login> from_helper(const std::string& name, const std::string& server) {
    return attempt([&] { return ask_credential_helper(name, server); });
  }

  std::optional<Login> in_files() {
    for (const auto& file : auth_files()) {
      if (auto login = attempt([&] { return in_file(file); })) {
        return login;
      }
    }
    return std::nullopt;
  }

  std::optional<Login> in_file(const fs::path& file) {
    const std::string text = stat_path(file) ? read_text(file, 4 * MiB) : "";
    if (trim(text).empty()) {
      return std::nullopt;
    }
    return read_secret_json(text, fmt::format("`{}`", file.native()),
                            [&](const Json& config) { return in_config(config, file); });
  }

  /// Docker prefers its store to the host's entry, which may be stale. Only podman writes entries for namespaces.
  std::optional<Login> in_config(const Json& config, const fs::path& file) {
    const std::string server(location_.host == docker_hub::name ? docker_hub::login_key : location_.host);
    const auto section = [&](const char* name) { return config.contains(name) ? config.at(name) : Json(); };
    if (const auto helpers = section("credHelpers"); helpers.contains(server)) {
      return from_helper(helpers.at(server).get<std::string>(), server);
    }
    const auto auths = section("auths");
    const auto name = location_.host + '/' + location_.repository;
    for (std::string_view scope = name; contains(scope, "/"); scope = parent_of(scope)) {
      if (auto login = login_under(auths, scope, file)) {
        return login;
      }
    }
    const auto store = config.value("credsStore", "");
    const auto stored = store.empty() ? std::nullopt : from_helper(store, server);
    return stored ? stored : login_under(auths, location_.host, file);
  }

  const Location& location_;
  std::optional<Error> failure_;
};

}  // namespace

std::optional<Login> find_login(const Location& location) { return LoginSearch(location).find(); }

}  // namespace cswbuild::registry
