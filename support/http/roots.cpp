#include "support/http/roots.h"

#include <fmt/core.h>

#include "support/fs/file.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

constexpr std::uint64_t max_bundle_size = 16 * MiB;

std::string hashed_system_folder() {
  constexpr const char* folder = "/etc/ssl/certs";
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().native().ends_with(".0")) {
      return folder;
    }
  }
  return {};
}

std::string system_bundle() {
  for (const char* file : {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/certs/ca-certificates.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (auto pem = read_file_if_present(file, max_bundle_size)) {
      return std::move(*pem);
    }
  }
  return {};
}

}  // namespace

TrustRoots find_trust_roots(const std::vector<fs::path>& extra_roots, const std::string& extra_pem) {
  // A hashed folder is preferred: OpenSSL reads one root from it, but parses all of a bundle for each connection.
  const auto hashed = hashed_system_folder();
  TrustRoots roots{.folders = environment_variable("SSL_CERT_DIR").value_or(hashed)};
  if (const auto file = environment_variable("SSL_CERT_FILE")) {
    roots.pem = read_file_if_present(*file, max_bundle_size).value_or("");
  } else if (hashed.empty()) {
    roots.pem = system_bundle();
  }
  for (const auto& file : extra_roots) {
    roots.pem += '\n' + read_certificates(file);
  }
  if (!extra_pem.empty()) {
    roots.pem += '\n' + extra_pem;
  }
  return roots;
}

std::string read_certificates(const fs::path& file) {
  const std::string hint = "name a PEM file that holds the certificate authority's certificate";
  std::string pem;
  try {
    pem = read_file(file, max_bundle_size);
  } catch (const Error& error) {
    throw Error(Failure::usage, error.what(), hint);
  }
  if (!contains(pem, "CERTIFICATE-----")) {
    throw Error(Failure::usage, fmt::format("`{}` holds no PEM certificate", file.native()), hint);
  }
  return pem;
}

}  // namespace cswbuild::inline support
