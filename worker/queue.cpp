#include "worker/queue.h"

#include <fmt/core.h>
#include <unistd.h>

#include "support/error.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::worker {
namespace {

Error no_answer(const Process::Result& result) {
  const auto said = lines(trim(result.errors));
  return {
      Failure::unfinished,
      fmt::format("cannot tell which images Slurm's jobs need: {}", said.empty() ? "" : said.back()),
      "nothing was removed; try again when Slurm answers or, if no cluster is set up here, without `squeue` on PATH"};
}

/// Empty for one that has ended since. Only a batch job has a script.
std::string read_job(const std::string& id) {
  const auto ask = [](const Command& command) {
    const Process::Result result = run(command);
    if (result.status != 0 && !contains(result.errors, "Invalid job id")) {
      throw no_answer(result);
    }
    return result.output;
  };
  const std::string fields = ask({"scontrol", "show", "job", id});
  return contains(fields, "BatchFlag=1") ? fields + ask({"scontrol", "write", "batch_script", id, "-"}) : fields;
}

}  // namespace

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
    throw no_answer(queue);
  }
  std::vector<SlurmJob> jobs = parse_queue(queue.output);
  for (SlurmJob& job : jobs) {
    job.text = read_job(job.id);
  }
  return jobs;
}

std::vector<SlurmJob> parse_queue(std::string_view listing) {
  std::vector<SlurmJob> jobs;
  for (const std::string_view line : lines(listing)) {
    if (const auto words = split(line, " "); words.size() > 2) {
      jobs.push_back(
          {std::string(words[0]), std::string(words[1]), std::string(line.substr(words[2].data() - line.data()))});
    }
  }
  return jobs;
}

}  // namespace cswbuild::worker
