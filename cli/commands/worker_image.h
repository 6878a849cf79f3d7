#pragma once

#include "cli/commands.h"
#include "cluster/site/site.h"
#include "worker/runtime.h"

namespace cswbuild::cli {

/// Gives `container` an image that its runtime can run: the one that `image` names, or else a build of the venv.
/// A dry run builds nothing, and names what a build would write.
void ready_worker_image(const Call& call, const cluster::AdminDefaults& site, worker::Container& container);

}  // namespace cswbuild::cli
