#pragma once

#include <memory>

struct isal_zstream;

namespace cswbuild::inline support {

/// Memory for ISA-L's compressor, at an address that does not change what it writes. Safe to call on many threads.
///
/// On x86-64, ISA-L 2.30 hashes bits 16 to 47 of this address where it means the third position of its input, and
/// overwrites that slot of its table. Some addresses then lose a match, and the layer gets another digest: one in 30
/// for a block of a few bytes, whose table is as short. So all states lie at addresses that hash alike.
std::shared_ptr<isal_zstream> borrow_deflate_state();

}  // namespace cswbuild::inline support
