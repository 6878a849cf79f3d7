#pragma once

#include <cstdint>
#include <string_view>

#include "cluster/site/site.h"

namespace cswbuild::cluster {

constexpr std::uint64_t site_script_size_limit = 1 << 20;

/// The site's values in its `csrun_cpu`, which is read as text and never run: `SINGULARITY_IMAGE`, `MOUNT_DIRS`,
/// `GRES_RESOURCE`, `GRES_NODE` and `DEF_*`. Only assignments that start a line count, and only up to the first
/// function or compound command after one of these. Quotes and earlier variables are understood; a value that needs a
/// shell is left out with a warning.
AdminDefaults parse_site_script(std::string_view text, const fs::path& file, Findings& findings);

}  // namespace cswbuild::cluster
