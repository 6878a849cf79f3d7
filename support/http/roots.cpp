#include "support/http/roots.h"

#include <fmt/core.h>

#include "support/fs/file.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

constexpr std::uint64_t max_bundle_size = 16 * MiB;

constexpr const char* system_roots_folder = "/etc/ssl/certs";

/// Those with a name such as `002c0b4f.0`, under which OpenSSL looks for them.
std::size_t count_hashed_roots() {
  std::size_t count = 0;
  for (const std::string& name : names_in_if_readable(system_roots_folder)) {
    const bool is_hashed = name.find('.') == 8 && parse_unsigned(name.substr(9)).has_value();
    count += is_hashed && stat_file(fs::path(system_roots_folder) / name) ? 1 : 0;
  }
  return count;
}

std::size_t count_certificates(std::string_view pem) {
  constexpr std::string_view mark = "-----BEGIN ";
  std::size_t count = 0;
  for (auto at = pem.find(mark); at != std::string_view::npos; at = pem.find(mark, at + mark.size())) {
    ++count;
  }
  return count;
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
  const std::size_t hashed = count_hashed_roots();
  TrustRoots roots{.folders = environment_variable("SSL_CERT_DIR").value_or(hashed > 0 ? system_roots_folder : "")};
  if (const auto file = environment_variable("SSL_CERT_FILE")) {
    roots.pem = read_file_if_present(*file, max_bundle_size).value_or("");
  } else if (std::string bundle = system_bundle(); count_certificates(bundle) != hashed) {
    // OpenSSL reads one root from a folder, but parses all of a bundle for each connection. So the bundle is left out
    // where the folder has as many roots, as it does when one tool writes both.
    roots.pem = std::move(bundle);
  }
  for (const auto& path : extra_roots) {
    if (is_folder(path)) {
      roots.folders += (roots.folders.empty() ? "" : ":") + path.native();
    } else {
      roots.pem += '\n' + read_certificates(path);
    }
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
