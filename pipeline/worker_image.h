#pragma once

#include "pipeline/build.h"
#include "worker/runtime.h"

namespace cswbuild::pipeline {

// Each of these gives `container`, whose runtime is set, an image that the runtime can run.

/// Only names the image, which under `dry_run` need not exist.
void use_named_image(const registry::Location& image, bool dry_run, worker::Container& container);

/// What a command that is run in an image asks of it.
struct CommandRun {
  std::optional<fs::path> history_folder;
  bool may_wait = false;  ///< Whether it goes to Slurm. A name that a later build would move is then no good.
};

/// Holds the image that `use_named_image` gave, for this process, which goes on to become the command. Returns its name
/// in the history.
registry::Location hold_named_image(const Endpoint& image, const CommandRun& run, worker::Container& container,
                                    Findings& findings);

/// Builds the request's SIF, and returns its name in the history. With a `sif_folder`, the SIF goes there and is named
/// by its content, and `latest_sif_link` leads to it.
registry::Location use_new_sif(const BuildRequest& request, const std::optional<fs::path>& sif_folder,
                               const CommandRun& run, Observer& observer, worker::Container& container);

fs::path latest_sif_link(const BuildRequest& request, const fs::path& sif_folder);

/// For a dry run: names the SIF that `use_new_sif` would write. The request's SIF base need not exist.
void name_unbuilt_sif(const BuildRequest& request, const fs::path& output, worker::Container& container);

/// Builds the request's first target, or under `dry_run` only names it. Returns the history's name for what it built.
std::optional<registry::Location> use_new_image(BuildRequest request, bool dry_run, Observer& observer,
                                                worker::Container& container);

/// The same for every build of one venv with the same base and choice of packages, whatever the venv then holds.
std::string worker_name(const BuildRequest& request);

inline bool runs_on_podman(const worker::Container& container) {
  return container.runtime.kind == worker::Runtime::Kind::podman;
}

}  // namespace cswbuild::pipeline
