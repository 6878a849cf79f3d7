#pragma once

#include "worker/rehearsal/steps.h"
#include "worker/runtime.h"

namespace cswbuild::worker {

/// Where an image that is to be rehearsed has the `performer_files`.
constexpr std::string_view performer_folder = ".cswbuild-rehearsal";

/// An unpacked image, and what it sees of this machine.
struct Sandbox {
  fs::path root;
  fs::path scratch;
  std::vector<std::string> variables;
  std::vector<std::string> mounts;
  std::map<std::string, std::string> files;  ///< Mounted read-only: the source of each path in the image.
};

/// How the steps went in the image.
struct Replay {
  std::string runtime;   ///< Empty if none could start it.
  std::string obstacle;  ///< Then, why not.
  std::vector<Outcome> outcomes;
};

/// Podman goes first, since only it can give a uid that the image does not know.
std::vector<Runtime> runtimes_at_hand();

/// Performs the steps as a worker would: on a read-only root, with no network and an empty home.
Replay replay(const Script& script, const Sandbox& sandbox, const std::vector<Runtime>& runtimes);

}  // namespace cswbuild::worker
