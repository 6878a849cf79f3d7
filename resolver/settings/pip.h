#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "support/error.h"

namespace cswbuild::resolver {

/// Where `pip install` would look for packages, and how it would connect.
struct PipSettings {
  std::optional<std::string> index_url;
  std::vector<std::string> extra_index_urls;
  std::vector<std::string> find_links;
  bool no_index = false;
  std::optional<fs::path> cert;  ///< A file or a folder.
  std::optional<fs::path> client_cert;
  std::optional<std::string> proxy;  ///< Empty for none, whatever the variables say.
  std::vector<std::string> trusted_hosts;
  std::optional<std::chrono::milliseconds> timeout;
};

/// The files that the pip of this venv would read, weakest first. They need not exist.
std::vector<fs::path> pip_config_files(const fs::path& venv);

/// Reads `files` (1 MiB each at most), then the `PIP_*` variables. Throws where pip would refuse to run.
/// An error names a line but never quotes it, since it may hold a password.
PipSettings read_pip_settings(const std::vector<fs::path>& files);

}  // namespace cswbuild::resolver
