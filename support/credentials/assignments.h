#pragma once

#include <optional>
#include <string_view>

#include "support/credentials/sighting.h"

namespace cswbuild::inline support {

/// The credential that follows a name such as `password` or `--token`. `before` is all the text up to the name, and
/// `after` is what follows it.
std::optional<Sighting> credential_after_name(std::string_view before, std::string_view name, std::string_view after,
                                              Suspicion suspicion);

}  // namespace cswbuild::inline support
