#pragma once

#include <functional>
#include <string_view>

#include "support/error.h"
#include "support/stream.h"

namespace cswbuild::exports {

/// Unpacks in `folder` the tar that `write_tar` gives its sink. All of it is then the user's to read and to remove.
/// `hint` says how to find more room.
void unpack_tar(const fs::path& folder, std::string_view hint, const std::function<void(const Sink&)>& write_tar);

}  // namespace cswbuild::exports
