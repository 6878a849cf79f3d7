#pragma once

#include <string>

#include "support/http/retry.h"

namespace cswbuild::registry {

/// The `size` bytes at `url`. A body that breaks off goes on from where it was: by range, or else by starting again and
/// passing over what has been read. Only failures with no new byte between them count against `policy`.
/// `action` is as for `refusal`. Nothing is checked against a digest here.
std::unique_ptr<Reader> open_download(Transport transport, Url url, std::uint64_t size, RetryPolicy policy,
                                      std::string action);

}  // namespace cswbuild::registry
