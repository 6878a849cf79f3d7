#pragma once

#include <string>
#include <vector>

#include "support/error.h"

namespace cswbuild::inline support {

/// The certificates that a TLS server's own may descend from.
struct TrustRoots {
  std::string pem;
  std::string folders;  ///< In OpenSSL's hashed form, separated by colons.
};

/// The system's roots, wherever this machine keeps them, and those in `extra_roots` and `extra_pem`.
TrustRoots find_trust_roots(const std::vector<fs::path>& extra_roots, const std::string& extra_pem);

/// A file that cannot be read or holds no PEM certificate is a usage error.
std::string read_certificates(const fs::path& file);

}  // namespace cswbuild::inline support
