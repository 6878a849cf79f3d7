#include "support/hash.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <array>
#include <new>

namespace cswbuild::inline support {

Hash::Hash() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // OpenSSL crashes on its next use if it had no memory to set itself up.
  if (!context_ || OSSL_LIB_CTX_get0_global_default() == nullptr) {
    throw std::bad_alloc();
  }
}

bool Hash::start(const EVP_MD* algorithm) {
  return context_ && algorithm != nullptr && EVP_DigestInit_ex(context_.get(), algorithm, nullptr) == 1;
}

std::optional<Hash> Hash::named(const std::string& algorithm) {
  Hash hash;
  return hash.start(EVP_get_digestbyname(algorithm.c_str())) ? std::optional(std::move(hash)) : std::nullopt;
}

void Hash::update(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

std::string Hash::finish() {
  std::array<char, EVP_MAX_MD_SIZE> hash{};
  unsigned size = 0;
  EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(hash.data()), &size);
  return {hash.data(), size};
}

}  // namespace cswbuild::inline support
