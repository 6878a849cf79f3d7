#include "registry/remote/certificates.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "support/fs/file.h"
#include "support/fs/path.h"

namespace cswbuild::registry {
namespace {

std::vector<fs::path> certificate_folders() {
  std::vector<fs::path> folders;
  if (const auto config = xdg_directory("XDG_CONFIG_HOME", ".config")) {
    folders = {*config / "containers/certs.d", *config / "docker/certs.d"};
  }
  if (const auto home = home_directory()) {
    folders.push_back(*home / ".docker/certs.d");
  }
  folders.emplace_back("/etc/containers/certs.d");
  folders.emplace_back("/etc/docker/certs.d");
  return folders;
}

bool may_read_file(const fs::path& file) { return ::access(file.c_str(), R_OK) == 0; }

std::vector<fs::path> readable_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const std::string& name : names_in_if_readable(folder)) {
    if (may_read_file(folder / name)) {
      files.push_back(folder / name);
    }
  }
  return files;
}

void take_client_pair(const fs::path& certificate, HttpOptions& http) {
  const fs::path key = fs::path(certificate).replace_extension(".key");
  if (!stat_path(key)) {
    throw Error(Failure::usage, fmt::format("the client certificate `{}` has no key", certificate.native()),
                fmt::format("put its key in `{}`; an authority's certificate must end in `.crt`", key.native()));
  }
  if (may_read_file(key)) {
    http.client_certificate = certificate;
    http.client_key = key;
  }
}

}  // namespace

HttpOptions connection_options(const std::string& host, const StoreOptions& options) {
  HttpOptions http{.extra_roots = options.ca_certs,
                   .extra_pem = options.ca_pem,
                   .client_certificate = options.client_cert,
                   .client_key = options.client_key,
                   .verify_tls = options.verify_tls,
                   .stall_timeout = options.timeout};
  for (const fs::path& folder : certificate_folders()) {
    for (const fs::path& file : readable_files_in(folder / host)) {
      if (file.extension() == ".crt") {
        http.extra_roots.push_back(file);
      } else if (file.extension() == ".cert" && !http.client_certificate) {
        take_client_pair(file, http);
      }
    }
  }
  return http;
}

}  // namespace cswbuild::registry
