#pragma once

#include "pipeline/restore/job_settings.h"

namespace cswbuild::pipeline {

// What the venv at `root` lacks of the one that an image was made from.

Findings describe_losses(const std::optional<imagebuild::Inventory>& inventory, const JobSettings& settings,
                         const fs::path& root);

Finding describe_lack_of_pip(const fs::path& root);

Finding describe_unknown_owners();

}  // namespace cswbuild::pipeline
