#pragma once

#include <string>
#include <string_view>

struct isal_zstream;

namespace cswbuild::inline support {

/// Deflate blocks that end on a whole byte, none of which is marked as the last. `state` is only memory for ISA-L to
/// work in: the result depends on neither its address nor what it held.
std::string deflate_block(std::string_view bytes, isal_zstream& state);

}  // namespace cswbuild::inline support
