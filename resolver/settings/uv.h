#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/http/url.h"

namespace cswbuild::resolver {

struct UvIndex {
  std::string name;  ///< May be empty.
  std::string url;   ///< Or a path.
  bool is_default = false;
  bool is_explicit = false;  ///< It serves only `pinned`.
  bool is_flat = false;
  std::set<std::string> pinned;      ///< The packages that `tool.uv.sources` takes from it, by normalised name.
  std::optional<Credentials> login;  ///< From `UV_INDEX_<NAME>_USERNAME` and `_PASSWORD`.
  bool may_log_in = true;            ///< With a stored login.
  std::set<int> ignored_statuses;
};

/// Where uv would look for packages.
struct UvSettings {
  std::vector<UvIndex> indexes;  ///< Strongest first, then those that only pins name.
  std::vector<std::string> find_links;
  std::vector<std::string> insecure_hosts;
  bool no_index = false;
  bool offline = false;
  std::optional<std::chrono::milliseconds> timeout;
  std::vector<Url> logins;
};

/// Reads the `UV_*` variables, then the project's, the user's and the system's file (1 MiB each at most).
/// The project is the one around `venv`, else the one around the working folder. Throws where uv would refuse to run.
/// An error names a line but never quotes it, since it may hold a password.
UvSettings read_uv_settings(const fs::path& venv);

}  // namespace cswbuild::resolver
