#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace cswbuild::worker {

/// A job of this user's that Slurm has not finished with.
struct SlurmJob {
  std::string id;
  bool has_started = false;  ///< One that was requeued waits again.
  std::string comment;
};

/// Whether this process has a Slurm that another, such as one of cron's, might not find.
bool has_slurm_in_its_environment();

/// Whether the files of this machine say that it belongs to a Slurm cluster.
bool is_slurm_configured();

/// The jobs on this machine's cluster, on those that the variables name, and on `other_clusters`. It is an error if
/// there is no `squeue`, or if a cluster does not answer.
std::vector<SlurmJob> list_own_jobs(std::set<std::string> other_clusters);

/// Lines of `squeue --format="%A %t %k"`, less the jobs that have ended.
std::vector<SlurmJob> parse_queue(std::string_view listing);

}  // namespace cswbuild::worker
