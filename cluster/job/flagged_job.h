#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/client/client.h"
#include "cluster/job/job.h"
#include "cluster/job/params.h"

namespace cswbuild::cluster {

/// A job that starts workers, and asks for a custom image.
struct FlaggedJob {
  Job job;
  Params params;

  /// The files that `--debug_args_path` would replace. One, which may be empty, unless trainers name different ones.
  std::vector<std::string> first_debug_args;

  /// Those of the command line and of the params.
  [[nodiscard]] Mounts mounts() const;

  /// Where its output goes: a folder on this machine, which may not exist yet.
  [[nodiscard]] fs::path model_dir() const;
};

/// Looks for the flag wherever the client would. Nothing if it is off, or if the command starts no workers.
/// A pipe is not read, since that would take its text from the job.
std::optional<FlaggedJob> find_flagged_job(const Command& command);

/// Fails, as `derive_job` would after a build, if a value in a debug args file has the wrong type for the client.
void require_readable_args(const FlaggedJob& flagged, const Client& client);

struct DerivedJob {
  Job job;
  Findings findings;
};

/// Writes derived debug args into `folder`, which is absolute, and gives the job that holds them. Where no option can
/// overrule the params, they are derived too. There is no `image` where the packages come by a mount.
DerivedJob derive_job(const FlaggedJob& flagged, const Client& client, const std::optional<std::string>& image,
                      const fs::path& folder);

}  // namespace cswbuild::cluster
