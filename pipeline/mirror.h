#pragma once

#include "pipeline/observer.h"
#include "pipeline/request.h"
#include "resolver/mirror.h"

namespace cswbuild::pipeline {

/// With requirements files alone, an empty venv of `python3` stands for this machine. Makes one at `path`.
fs::path make_stand_in_venv(const fs::path& path);

/// Fills the request's wheel cache with the wheels of its venv and of `requirements`, as they fit its base.
resolver::Mirror mirror(const BuildRequest& request, resolver::PinnedRequirements requirements, bool repack,
                        Observer& observer);

}  // namespace cswbuild::pipeline
