#pragma once

#include <optional>
#include <set>

#include "support/fs/file.h"

namespace cswbuild::pipeline {

/// What a user's jobs leave for the next one, in `jobs.json` beside the history. To lose it costs only a note.
struct JobMemory {
  fs::path snapshot_folder;    ///< Empty until a job has had to find one.
  std::set<std::string> told;  ///< The defaults that the user has been told of.

  static JobMemory read(const std::optional<fs::path>& history_folder);
  void write(const std::optional<fs::path>& history_folder) const;
};

}  // namespace cswbuild::pipeline
