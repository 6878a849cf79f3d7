#pragma once

#include <optional>
#include <string>

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// The distribution whose dist-info is at `info_path`; nothing if that has no METADATA. What is odd about it is
/// added to `findings`.
std::optional<Distribution> read_dist_info(const Environment& environment, const std::string& info_path, Memo& memo,
                                           Findings& findings);

}  // namespace cswbuild::scanner
