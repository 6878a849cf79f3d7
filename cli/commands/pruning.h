#pragma once

#include "cli/commands/commands.h"
#include "pipeline/images.h"

namespace cswbuild::cli {

// What `images prune` and `cache prune` share.

/// All but the rules.
pipeline::PruneRequest prune_request(const Call& call);

/// Adds each image and its reason to the report's text, and to its field `kept`.
void report_kept(const std::vector<history::KeptImage>& kept, Report& report);

}  // namespace cswbuild::cli
