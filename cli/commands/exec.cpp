#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include <ctime>

#include "cli/commands/commands.h"
#include "cli/commands/repeats.h"
#include "cli/commands/worker.h"
#include "cli/report/report.h"
#include "cli/settings/settings.h"
#include "support/held.h"
#include "support/shell.h"

namespace cswbuild::cli {
namespace {

Command batch_submission(const Worker& worker, const Call& call) {
  const std::string stem = fmt::format("CS_{:%Y-%m-%d_%H%M%S}", fmt::localtime(std::time(nullptr)));
  Command command =
      worker::under_sbatch(held(worker.allocation), worker::in_container(worker.container, call.operands), stem);
  if (!call.settings.dry_run.value) {
    // Jobs that are submitted in the same second share the log.
    File log = File::open(stem + ".log", O_WRONLY | O_CREAT | O_APPEND);
    log.write(shell_line(command) + "\n");
    log.close();
    call.report.summary.push_back(
        fmt::format("the command is in `{0}.log`, and its output will be in `{0}_<job id>.out`", stem));
  }
  return command;
}

}  // namespace

void exec_command(const Call& call) {
  const Settings& settings = call.settings;
  Worker worker = ready_worker(call);
  if (worker.built) {
    say_what_is_new(*worker.built, call);
  }
  if (std::string hushed = worker.built ? hush_repeats(*worker.built, call) : ""; !hushed.empty()) {
    call.report.summary.push_back(std::move(hushed));
  }
  const bool is_batch = settings.use_sbatch.value && worker.allocation;
  worker.container.terminal = !is_batch && ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0;
  if (worker.allocation) {
    worker.allocation->whole_node = settings.alloc_node.value;
    worker.allocation->terminal = worker.container.terminal;
    settle_memory(is_batch ? "sbatch" : "srun", call, *worker.allocation);
  } else if (settings.use_sbatch.value) {
    call.report.summary.emplace_back("no batch job is submitted inside a job or without Slurm: the command runs here");
  }

  const Command command = is_batch ? batch_submission(worker, call) : on_worker(worker, call.operands);
  if (settings.dry_run.value) {
    call.report.text = shell_line(command) + "\n";
    call.report.fields["command"] = command;
  } else {
    call.report.successor = {command};
  }
}

}  // namespace cswbuild::cli
