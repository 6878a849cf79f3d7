#pragma once

#include "imagebuild/draft.h"

namespace cswbuild::exports {

/// What puts the packages ahead of the host's variables and of the home folder, both of which Apptainer brings along.
Entries precedence_entries(const contents::BasePython& python, pyspec::MinorVersion version,
                           const std::vector<contents::Addition>& additions);

/// What `exec`, `run` and `shell` need in a root that no SIF gave.
Entries runtime_entries(const base::Base& base, const std::vector<std::string>& variables);

}  // namespace cswbuild::exports
