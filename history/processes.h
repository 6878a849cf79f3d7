#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

namespace cswbuild::history {

/// Tells one process from every other, on any machine and at any time.
struct ProcessIdentity {
  std::string host;
  std::string boot;          ///< It changes when the host restarts.
  std::string id_namespace;  ///< Containers on one host may give the same id to different processes.
  pid_t id = 0;
  std::string start;  ///< When it started, since ids are used again.
};

/// Of a process that runs on this machine now.
ProcessIdentity identify_process(pid_t id);

enum class Liveness { running, ended, out_of_sight };

Liveness liveness_of(const ProcessIdentity& process);

/// Whether a process of this machine has a handler for a signal.
bool catches_signal(pid_t id, int signal);

struct RunningProcess {
  pid_t id = 0;
  std::string words;  ///< Its command line, and the variables that it was started with.
};

/// This user's processes on this machine, but for this one and those that it descends from.
std::vector<RunningProcess> list_other_processes();

/// The files that this user's processes on this machine have open for writing.
std::set<std::string> list_files_being_written();

}  // namespace cswbuild::history
