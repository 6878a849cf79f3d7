#include "support/sha256.h"

#include <openssl/evp.h>

#include "support/error.h"

namespace cswbuild::inline support {

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // Fetched once: OpenSSL 3 otherwise looks the algorithm up, under a lock, for every file.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  if (!context_ || EVP_DigestInit_ex(context_.get(), algorithm, nullptr) != 1) {
    throw Error(Failure::unfinished, "OpenSSL offers no SHA-256", "check the file that `OPENSSL_CONF` names");
  }
}

void Sha256::update(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

std::string Sha256::finish() {
  std::string hash(32, '\0');
  EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(hash.data()), nullptr);
  return hash;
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
