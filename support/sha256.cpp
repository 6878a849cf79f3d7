#include "support/sha256.h"

#include <openssl/evp.h>

#include "support/error.h"

namespace cswbuild::inline support {

Sha256::Sha256() {
  // Fetched once: OpenSSL 3 otherwise looks the algorithm up, under a lock, for every file.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  if (!start(algorithm)) {
    throw Error(Failure::unfinished, "OpenSSL offers no SHA-256", "check the file that `OPENSSL_CONF` names");
  }
}

std::string sha256(std::string_view bytes) {
  Sha256 hash;
  hash.update(bytes);
  return hash.finish();
}

std::string sha256(Reader& reader) {
  Sha256 hash;
  drain(reader, [&](std::string_view piece) { hash.update(piece); });
  return hash.finish();
}

}  // namespace cswbuild::inline support
