#pragma once

#include "cli/pipeline/pipeline.h"

namespace cswbuild::cli {

// The stages that know where a build goes.

/// Fails now if a target cannot be reached or refuses the login, or if the export's place is taken.
std::vector<imagebuild::Destination> prepare_outputs(const BuildRequest& request);

/// Writes the export and publishes the image, as far as each is asked for, and reports them and the edits.
Outputs write_outputs(const BuildRequest& request, DraftedVenv venv, Pipeline& pipeline);

}  // namespace cswbuild::cli
