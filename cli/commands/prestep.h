#pragma once

#include <optional>
#include <string>

#include "cli/commands.h"
#include "cluster/job/flagged_job.h"

namespace cswbuild::cli {

/// How a job's packages reach its workers: in an image, or else by mounts.
struct Delivery {
  cluster::Client client;
  std::optional<std::string> image;  ///< `HOST/REPO@sha256:...`, which the registry has confirmed.
  cluster::Mounts mounts;            ///< To be added to the job's own.
};

/// Checks the job's mounts, then builds and publishes the venv, or takes the image that the settings name.
Delivery run_prestep(const cluster::FlaggedJob& flagged, const Call& call);

}  // namespace cswbuild::cli
