#include "worker/queue.h"

#include <fmt/core.h>
#include <unistd.h>

#include "support/error.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::worker {

std::vector<SlurmJob> list_own_jobs() {
  if (!find_program("squeue")) {
    return {};
  }
  // The user's own `SQUEUE_` variables could hide jobs.
  Command ask{"env"};
  for (const char* variable :
       {"SQUEUE_ACCOUNT", "SQUEUE_LICENSES", "SQUEUE_NAMES", "SQUEUE_PARTITION", "SQUEUE_QOS", "SQUEUE_STATES"}) {
    ask.push_back(fmt::format("--unset={}", variable));
  }
  ask.insert(ask.end(), {"squeue", "--noheader", "--all", fmt::format("--user={}", ::getuid()), "--format=%A %F %Z"});
  const Process::Result queue = run(ask);
  if (queue.status != 0) {
    throw Error(Failure::unfinished, fmt::format("cannot tell which images Slurm's jobs need: {}", trim(queue.errors)),
                "try again when `squeue` answers; nothing was removed");
  }
  std::vector<SlurmJob> jobs;
  for (const std::string_view line : lines(queue.output)) {
    if (const auto words = split(line, " "); words.size() > 2) {
      SlurmJob& job = jobs.emplace_back(SlurmJob{std::string(words[0]), std::string(words[1]),
                                                 std::string(line.substr(words[2].data() - line.data()))});
      job.text = run({"scontrol", "show", "job", job.id}).output +
                 run({"scontrol", "write", "batch_script", job.id, "-"}).output;
    }
  }
  return jobs;
}

}  // namespace cswbuild::worker
