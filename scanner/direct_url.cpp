#include "scanner/direct_url.h"

#include "support/credentials/credentials.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

/// Takes any scheme, since a repository may be behind `ssh`. The user `git` is an address there, and no secret.
std::string public_address(std::string_view url) {
  const auto [scheme, rest] = split_once(url, "://").value_or(std::pair(std::string_view(), url));
  const std::size_t at = rest.substr(0, rest.find('/')).rfind('@');
  const std::string_view address = at == rest.npos || rest.substr(0, at) == "git" ? rest : rest.substr(at + 1);
  const std::string plain =
      fmt::format("{}{}{}", scheme, scheme.empty() ? "" : "://", address.substr(0, address.find_first_of("?#")));
  // A folder of this machine must stay as it is, since an editable is found by it. It never ships.
  return scheme.empty() || to_lower(scheme).ends_with("file") ? plain : without_credentials(plain);
}

}  // namespace

DirectUrl parse_direct_url(std::string_view text) {
  try {
    return read_json(text, "direct_url.json", [](const Json& json) {
      const Json repository = json.value("vcs_info", Json::object());
      return DirectUrl{.url = public_address(json.at("url").get<std::string>()),
                       .editable = json.value("dir_info", Json::object()).value("editable", false),
                       .vcs = repository.value("vcs", ""),
                       .commit_id = repository.value("commit_id", ""),
                       .subdirectory = json.value("subdirectory", "")};
    });
  } catch (const Error&) {
    throw Error::malformed("it is not a JSON object with a `url`");
  }
}

std::string format_direct_url(const DirectUrl& direct_url) {
  Json json{{"url", direct_url.url}};
  if (!direct_url.vcs.empty()) {
    json["vcs_info"] = {{"vcs", direct_url.vcs}, {"commit_id", direct_url.commit_id}};
  } else if (direct_url.editable) {
    json["dir_info"] = {{"editable", true}};
  } else {
    json["archive_info"] = Json::object();
  }
  if (!direct_url.subdirectory.empty()) {
    json["subdirectory"] = direct_url.subdirectory;
  }
  return to_text(json);
}

}  // namespace cswbuild::scanner
