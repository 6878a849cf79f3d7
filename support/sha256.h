#pragma once

#include <string>
#include <string_view>

#include "support/hash.h"
#include "support/stream.h"

namespace cswbuild::inline support {

class Sha256 : public Hash {
 public:
  Sha256();
};

/// The 32 raw bytes.
std::string sha256(std::string_view bytes);
std::string sha256(Reader& reader);

}  // namespace cswbuild::inline support
