#pragma once

#include "cli/settings/settings.h"

namespace cswbuild::cli {

additions::Request additions_of(const Settings& settings);

/// Those that `--mount-dirs` names, as absolute paths.
std::vector<std::string> named_mounts(const Settings& settings);

/// How any rehearsal is run, with no steps.
pipeline::RehearsalRequest rehearsal_settings(const Settings& settings);

/// Nothing unless one is asked for. As in `exec`, the current folder counts as mounted and is on Python's path.
std::optional<pipeline::RehearsalRequest> rehearsal_of(const Settings& settings);

/// For a command that needs only the image: what of a rehearsal decides that.
void rehearse_only_to_add(pipeline::BuildRequest& request);

}  // namespace cswbuild::cli
