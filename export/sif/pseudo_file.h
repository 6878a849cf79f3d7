#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "support/stream.h"

namespace cswbuild::exports {

/// Gives exactly so many further bytes, or throws.
using Receive = std::function<std::string(std::size_t)>;

/// Whether a path, which has no leading slash, is to be left out.
using IsHidden = std::function<bool(std::string_view)>;

/// Turns what `unsquashfs -pf` writes, a line for each name and then the files' bytes, into a tar without its end.
/// Owners, modes, dates and hard links carry over. Devices, pipes and sockets do not.
void pseudo_file_to_tar(const Receive& receive, const IsHidden& hidden, const Sink& output);

}  // namespace cswbuild::exports
