#pragma once

#include <string>
#include <vector>

namespace cswbuild::worker {

/// A job of this user's that Slurm has not finished with.
struct SlurmJob {
  std::string id;
  std::string array_id;  ///< The same, unless it is a task of an array.
  std::string folder;
  std::string text;  ///< Its command, its comment and its script.
};

/// None where there is no Slurm. It is an error if there is one that does not answer.
std::vector<SlurmJob> list_own_jobs();

/// Lines of `squeue --format="%A %F %Z"`. The jobs have no `text` yet.
std::vector<SlurmJob> parse_queue(std::string_view listing);

}  // namespace cswbuild::worker
