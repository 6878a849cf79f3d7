#include "resolver/settings/uv_logins.h"

#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/text/json.h"
#include "support/text/text.h"
#include "support/text/toml.h"

namespace cswbuild::resolver {
namespace {

std::optional<fs::path> uv_logins_folder() {
  if (const auto named = environment_variable("UV_CREDENTIALS_DIR")) {
    return *named;
  }
  const auto data = xdg_directory("XDG_DATA_HOME", ".local/share");
  return data ? std::optional(*data / "uv/credentials") : std::nullopt;
}

}  // namespace

std::vector<Url> read_uv_logins() {
  const auto folder = uv_logins_folder();
  if (!folder) {
    return {};
  }
  try {
    std::vector<Url> services;
    for (const Json& entry : parse_toml(read_text(*folder / "credentials.toml", MiB)).value("credential", Json())) {
      if (entry.value("scheme", "basic") == "basic") {
        Url& service = services.emplace_back(Url::parse(entry.value("service", "")));
        service.credentials = Credentials{entry.value("username", ""), entry.value("password", "")};
      }
    }
    return services;
  } catch (const Error&) {
    return {};
  } catch (const Json::exception&) {
    return {};
  }
}

std::optional<Credentials> find_uv_login(const std::vector<Url>& services, const Url& url) {
  const Url* best = nullptr;
  for (const Url& service : services) {
    const std::string folder = service.path.ends_with('/') ? service.path : service.path + '/';
    const bool is_for_user =
        !url.credentials || (service.credentials && service.credentials->username == url.credentials->username);
    if (service.origin() == url.origin() && (url.path + '/').starts_with(folder) && is_for_user &&
        (best == nullptr || service.path.size() > best->path.size())) {
      best = &service;
    }
  }
  return best != nullptr ? best->credentials : std::nullopt;
}

}  // namespace cswbuild::resolver
