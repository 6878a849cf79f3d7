#pragma once

#include "pipeline/build.h"
#include "worker/runtime.h"

namespace cswbuild::pipeline {

// Each of these gives `container`, whose runtime is set, an image that the runtime can run.

/// `name` is a location or `sif:FILE`. Under `dry_run` it need not exist.
void use_named_image(const std::string& name, bool dry_run, worker::Container& container);

/// By its digest, where that can be learnt.
std::string name_in_history(const Endpoint& image);

/// Notes in the history that a command was given it.
void note_named_image(const std::string& known_as, const std::optional<fs::path>& history, Findings& findings);

/// Builds the request's SIF, and returns its name in the history.
std::string use_new_sif(const BuildRequest& request, Observer& observer, worker::Container& container);

/// Names what that would write. The request's SIF base need not exist.
void foresee_sif(const BuildRequest& request, const fs::path& output, worker::Container& container);

/// Builds the request's first target, or under `dry_run` only names it. Returns the history's name for what it built.
std::string use_new_image(BuildRequest request, bool dry_run, Observer& observer, worker::Container& container);

/// The same for every build of one venv with the same base and choice of packages, whatever the venv then holds.
std::string worker_name(const BuildRequest& request);

inline bool runs_on_podman(const worker::Container& container) {
  return container.runtime.kind == worker::Runtime::Kind::podman;
}

}  // namespace cswbuild::pipeline
