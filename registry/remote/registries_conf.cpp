#include "registry/remote/registries_conf.h"

#include <fmt/core.h>

#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/text/json.h"
#include "support/text/text.h"
#include "support/text/toml.h"

namespace cswbuild::registry {
namespace {

/// Weakest first. A user's own main file sets aside all of the system's.
std::vector<fs::path> registries_conf_files() {
  const auto named = environment_variable("CONTAINERS_REGISTRIES_CONF");
  std::vector<fs::path> folders{"/etc/containers"};
  if (const auto home = home_directory()) {
    const fs::path own = *home / ".config/containers";
    if (!named && stat_path(own / "registries.conf")) {
      folders.clear();
    }
    folders.push_back(own);
  }
  std::vector<fs::path> files{named ? fs::path(*named) : folders.front() / "registries.conf"};
  for (const fs::path& folder : folders) {
    for (const std::string& name : names_in_if_readable(folder / "registries.conf.d")) {
      if (name.ends_with(".conf")) {
        files.push_back(folder / "registries.conf.d" / name);
      }
    }
  }
  return files;
}

}  // namespace

std::vector<std::string> configured_credential_helpers() {
  constexpr const char* key = "credential-helpers";
  std::vector<std::string> helpers;
  for (const fs::path& file : registries_conf_files()) {
    const std::string text = stat_file(file) ? read_text(file, MiB) : "";
    const auto malformed = [&](std::string_view cause) {
      return Error(Failure::usage, fmt::format("`{}`: {}", file.native(), cause), "repair or remove it");
    };
    try {
      if (contains(text, key)) {
        helpers = parse_toml(text).value(key, helpers);
      }
    } catch (const Error& error) {
      throw malformed(error.what());
    } catch (const Json::exception&) {
      throw malformed("`credential-helpers` is no list of names");
    }
  }
  return helpers;
}

}  // namespace cswbuild::registry
