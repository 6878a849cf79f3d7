#include "pipeline/launch.h"

#include <fmt/core.h>
#include <unistd.h>

#include "cluster/job/command.h"
#include "cluster/job/hook.h"
#include "cluster/job/questions.h"
#include "pipeline/job_record.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

using cluster::Delivery;
using cluster::JobPython;
using cluster::JobRequest;

bool hook_loads_adapter(const Command& command) {
  const auto venv = cluster::venv_of_job(command);
  return venv && cluster::find_hook(*venv).loads_adapter;
}

/// Refuses options of Python that would keep the adapter out: `-I` and `-E` ignore `PYTHONPATH`, and `-S` the hook too.
void require_adapter_loads(const Command& command) {
  const std::string letters = cluster::isolating_options(command);
  if (letters.empty()) {
    return;
  }
  if (contains(letters, "S") || !hook_loads_adapter(command)) {
    throw Error(Failure::usage,
                fmt::format("`python -{}` would not load what keeps the client from mounting the venv", letters),
                contains(letters, "S") ? "leave that option out, or accept the mount with `--keep-venv-mount`"
                                       : "run `cswbuild hook install`, or leave that option out");
  }
}

/// Where the adapter cannot give the client a snapshot's paths, the Model Zoo's options must.
void add_snapshot_options(const JobRequest& job, const Delivery& delivery, Command& command) {
  for (const Command& words : {Command{"--mount_dirs"}, job.mount_dirs, delivery.mount_dirs, Command{"--python_paths"},
                               job.python_paths, delivery.python_paths}) {
    append(command, words);
  }
}

}  // namespace

std::optional<JobRequest> look_for_request(const Command& command,
                                           const std::function<std::optional<fs::path>()>& named_venv, bool always) {
  try {
    const auto own = cluster::venv_of_job(command);
    const auto venv = own ? own : named_venv();
    return cluster::find_request(venv ? JobPython::of_venv(*venv) : JobPython::of_system(), command, always);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool can_start_at_once(const Command& command, const JobRequest& job) {
  return job.client.is_recognised && cluster::find_job_program(command) == 0 && cluster::venv_of_job(command) &&
         cluster::isolating_options(command).empty();
}

std::optional<Launch> prepare_job(Command command, const JobRequest& job, const PrestepRequest& request,
                                  Observer& observer) {
  if (!request.keep_venv_mount) {
    require_adapter_loads(command);
  }
  Prestep prestep(request, ::getpid());
  prestep.prepare(command, job, observer);
  const std::optional<Delivery>& delivery = prestep.delivery();
  if (!delivery) {
    return std::nullopt;
  }
  // A script that may be no job could write to its debug args file, so it keeps that file if the hook is there to
  // load the adapter. Any other command gets the copy that names the image.
  if (!job.is_unflagged && !job.debug_args_option.empty() && (job.is_surely_job || !hook_loads_adapter(command))) {
    command =
        cluster::with_option_value(command, "--debug_args_path", fs::path(delivery->record) / debug_args_copy_name);
  }
  if (!prestep.client().is_recognised && !delivery->snapshot.empty()) {
    add_snapshot_options(job, *delivery, command);
  }
  return Launch{std::move(command), *delivery};
}

}  // namespace cswbuild::pipeline
