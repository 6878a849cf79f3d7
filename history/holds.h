#pragma once

#include "history/history.h"
#include "history/processes.h"

namespace cswbuild::history {

/// Says that a build, an `exec` or a job is using an image. No prune of this user's removes the image until that ends.
/// Other users' prunes are kept off by a claim.
struct Hold {
  fs::path file;  ///< In the history.
  std::string key;
  ProcessIdentity process;
  std::string slurm_job;  ///< If it is set, the hold lasts until that job has ended too.
  std::string slurm_cluster;
};

/// Holds an image for a process of this machine, and for the Slurm job that this program is in. Call it before looking
/// whether the image exists: a prune has then either finished with it, or will see the hold.
Hold take_hold(const History& history, const Location& image, pid_t process);

void end_hold(const Hold& hold);

/// Those that have not been ended, although their processes may have. A damaged file counts as none.
std::vector<Hold> list_holds(const History& history);

}  // namespace cswbuild::history
