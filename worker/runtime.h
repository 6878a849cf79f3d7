#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/process.h"

namespace cswbuild::worker {

/// A program that runs containers.
struct Runtime {
  enum class Kind { apptainer, podman };  ///< Singularity is called as Apptainer is.

  Kind kind = Kind::apptainer;
  std::string program;
};

/// The runtime that `named` is the name or the path of; else the first of Apptainer, Singularity and Podman on `PATH`.
Runtime find_runtime(const std::optional<std::string>& named);

/// Refuses a path with a character that parts the fields of a mount, since no escape works in every runtime.
std::string mountable(const std::string& path);

/// Each once, and before those inside it. One that a runtime cannot be told of is a usage error.
std::vector<std::string> mounted_folders(const std::vector<std::string>& mounts, const std::string& entered);

/// An image, and what it sees of this machine.
struct Container {
  Runtime runtime;
  std::string image;               ///< As the runtime names it; with `layout`, only the tag.
  std::optional<fs::path> layout;  ///< For Podman.
  bool verify_tls = true;          ///< For Podman.
  std::optional<fs::path> overlay;
  std::optional<std::string> overlay_mark;    ///< A Python that only the overlay has. Without it, nothing is to run.
  std::vector<std::string> mounts;            ///< Absolute. Each appears at its own path.
  fs::path folder;                            ///< Mounted too, and entered.
  std::map<std::string, std::string> placed;  ///< For each further path in the container, what is mounted there.
  Command entrypoint;                         ///< Goes in front of the command.
  bool terminal = false;                      ///< Whether the command is to get one.
};

/// What runs `command` in `container`, without this machine's `PYTHONPATH` and `LD_LIBRARY_PATH`. Input, output and
/// the exit status pass through. A mount that the runtime cannot be told of is a usage error.
Command in_container(const Container& container, const Command& command);

}  // namespace cswbuild::worker
