#include "history/holds.h"

#include <unistd.h>

#include "history/entry_file.h"
#include "support/text/text.h"

namespace cswbuild::history {
namespace {

fs::path holds_folder(const History& history) { return history.folder() / "holds"; }

std::vector<Hold> read_holds(const fs::path& folder, std::string_view kind) {
  std::vector<Hold> holds;
  for (const std::string& name : names_in_if_readable(folder)) {
    if (name.starts_with(kind)) {
      read_entry_file(folder / name, [&](const Json& fields) {
        holds.push_back(
            {folder / name,
             fields.at("image"),
             {fields.at("host"), fields.at("boot"), fields.at("pid_namespace"), fields.at("pid"), fields.at("start")},
             fields.at("slurm_job"),
             fields.at("slurm_cluster")});
      });
    }
  }
  return holds;
}

}  // namespace

Hold take_hold(const History& history, const Location& image, pid_t process) {
  // Only a run on a job's own machine can see that it has ended, so each run tidies up for the other machines' prunes.
  for (const Hold& earlier : read_holds(holds_folder(history), "hold-process")) {
    if (liveness_of(earlier.process) == Liveness::ended) {
      end_hold(earlier);
    }
  }
  Hold hold{.key = key_of(image),
            .process = identify_process(process),
            .slurm_job = environment_variable("SLURM_JOB_ID").value_or(""),
            .slurm_cluster = environment_variable("SLURM_CLUSTER_NAME").value_or("")};
  hold.file = holds_folder(history) / new_entry_name(hold.slurm_job.empty() ? "hold-process" : "hold-slurm");
  const FileLock turn = history.lock();
  write_entry_file(hold.file, {{"image", hold.key},
                               {"host", hold.process.host},
                               {"boot", hold.process.boot},
                               {"pid_namespace", hold.process.id_namespace},
                               {"pid", hold.process.id},
                               {"start", hold.process.start},
                               {"slurm_job", hold.slurm_job},
                               {"slurm_cluster", hold.slurm_cluster}});
  return hold;
}

void end_hold(const Hold& hold) { ::unlink(hold.file.c_str()); }

std::vector<Hold> list_holds(const History& history) { return read_holds(holds_folder(history), "hold-"); }

}  // namespace cswbuild::history
