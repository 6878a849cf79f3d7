#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/fs/file.h"

namespace cswbuild::pipeline {

/// What a user's jobs leave for the next one, in the history's `jobs.json`. To lose it costs only a note.
struct JobMemory {
  fs::path snapshot_folder;          ///< Empty until a job has had to find one.
  std::set<std::string> told;        ///< The defaults that the user has been told of.
  std::vector<std::string> volumes;  ///< Those that the latest job mounted, for a check that asks no cluster.

  static JobMemory read(const std::optional<fs::path>& history_folder);
  void write(const std::optional<fs::path>& history_folder) const;
};

}  // namespace cswbuild::pipeline
