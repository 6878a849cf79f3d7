#pragma once

#include "worker/rehearsal/observation.h"
#include "worker/runtime.h"

namespace cswbuild::worker {

/// Where an image that is to be rehearsed has the `performer_files`.
constexpr std::string_view performer_folder = ".cswbuild-rehearsal";

/// A worker's files, and what it sees of this machine.
struct Sandbox {
  fs::path root;
  fs::path scratch;
  std::string python;
  std::string home = "/";  ///< At `/`, a worker's start-up makes one of its own.
  std::vector<std::string> variables;
  std::map<std::string, std::string> mounts;  ///< The source of each folder that the job mounts, by its place.
  std::map<std::string, std::string> files;   ///< Likewise for what the root leaves to be mounted, read-only.
  bool changes_nothing = false;               ///< Whether writes to the mounts are to be discarded or refused.
  ActivityListener listener;
};

/// What can isolate a rehearsal, in the order in which they are tried.
struct Isolation {
  std::optional<Bubblewrap> bubblewrap;
  std::vector<Runtime> runtimes;
};

/// How the steps went with only a worker's files.
struct Replay {
  std::string runtime;   ///< Empty if none could start it.
  std::string obstacle;  ///< Then, why not.
  std::vector<Outcome> outcomes;
  Values values = Values::unknown;
};

/// Podman goes first, since only it can give a uid that the image does not know.
std::vector<Runtime> runtimes_at_hand();

/// Performs the steps as a worker would: on a read-only root, with no network and an empty home.
Replay replay(const Script& script, const Sandbox& sandbox, const Isolation& isolation);

}  // namespace cswbuild::worker
