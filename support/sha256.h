#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "support/stream.h"

struct evp_md_ctx_st;

namespace cswbuild::inline support {

/// SHA-256, piece by piece. Results are the 32 raw bytes; support/encoding.h spells them.
class Sha256 {
 public:
  Sha256();
  void update(std::string_view bytes);
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256(std::string_view bytes);
std::string sha256(Reader& reader);

}  // namespace cswbuild::inline support
