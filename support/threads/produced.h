#pragma once

#include "support/stream.h"

namespace cswbuild::inline support {

/// Reads what `produce` writes, as it writes it, on a thread of its own. What it throws, the reader throws.
std::unique_ptr<Reader> open_produced(std::function<void(const Sink&)> produce);

}  // namespace cswbuild::inline support
