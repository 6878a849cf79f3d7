#include "pipeline/worker_snapshot.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include "base/unknown.h"
#include "cluster/job/mounts.h"
#include "pipeline/existing_image.h"
#include "scanner/environment.h"
#include "support/fs/path.h"
#include "support/threads/parallel.h"

namespace cswbuild::pipeline {
namespace {

/// The first Python only sets the path. The second runs the snapshot's start-up, which sets the variables and `PATH`.
constexpr const char* set_path_program =
    "import os, sys; os.environ['PYTHONPATH'] = sys.argv[1]; os.execv(sys.executable, [sys.executable, '-c', "
    "*sys.argv[2:]])";
constexpr const char* run_command_program =
    "import os, shutil, signal, sys; signal.signal(signal.SIGPIPE, signal.SIG_DFL); "
    "shutil.which(sys.argv[1]) and os.execvp(sys.argv[1], sys.argv[1:]); "
    "print(sys.argv[1] + ': command not found', file=sys.stderr); sys.exit(127)";

/// A snapshot that has its own Python can be started by any.
std::string python_to_start(const contents::PrefixLayout& layout) {
  return layout.own_python.empty() ? "python" + layout.python.text() : "python3";
}

}  // namespace

void use_snapshot(const registry::Location& snapshot, const CommandRun& run, bool dry_run, worker::Container& container,
                  Findings& findings) {
  if (!dry_run) {
    Logbook logbook(run.history_folder, findings);
    take_existing_snapshot(snapshot, logbook, default_jobs());
    logbook.note_job(snapshot, fs::current_path(), ::getpid());
  }
  const exports::SnapshotRecord record = exports::read_record(snapshot.path);
  const exports::Snapshot mounted = exports::Snapshot::at(snapshot.path, record);
  std::vector<std::string> mounts = container.mounts;
  mounts.push_back(container.folder);
  std::ranges::copy_if(mounted.placements, std::inserter(container.placed, container.placed.end()),
                       [&](const auto& placed) { return !cluster::is_mounted(placed.first, mounts); });
  append(container.mounts, mounted.mount_dirs);
  container.entrypoint = {python_to_start(record.layout), "-c", set_path_program,
                          fmt::format("{}", fmt::join(mounted.python_paths, ":")), run_command_program};
}

BarePython bare_python_for(const registry::Location& snapshot, const fs::path& folder) {
  const std::string name = python_to_start(exports::read_record(snapshot.path).layout);
  BarePython bare{folder / name};
  if (!stat_file(bare.venv / "bin/python")) {
    make_directories(folder);
    const auto python = find_program(name);
    if (!python || support::run({*python, "-I", "-m", "venv", "--clear", "--without-pip", bare.venv}).status != 0) {
      throw Error(Failure::usage,
                  fmt::format("the snapshot needs a base, and there is no working `{}` to make one of", name),
                  "activate the venv, or name the workers' image with `--base`");
    }
  }
  Memo memo;
  const base::Base assumed =
      base::unknown_base(scanner::probe_interpreter(scanner::scan(bare.venv, memo, 1), memo), memo);
  for (const auto& [path, facts] : assumed.facts.libraries.files) {
    if (name_of(path).starts_with("lib")) {
      bare.libraries.emplace_back(name_of(path));
    }
  }
  return bare;
}

}  // namespace cswbuild::pipeline
