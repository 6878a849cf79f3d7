#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_st;
struct evp_md_ctx_st;

namespace cswbuild::inline support {

/// A cryptographic hash, piece by piece. The result is raw bytes; support/encoding.h spells them.
class Hash {
 public:
  /// By OpenSSL's name for it: "sha3-256". Nothing where this machine does not offer it.
  static std::optional<Hash> named(const std::string& algorithm);

  void update(std::string_view bytes);
  std::string finish();

 protected:
  Hash();
  [[nodiscard]] bool start(const evp_md_st* algorithm);

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace cswbuild::inline support
