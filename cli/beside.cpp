#include "cli/beside.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>

#include "cluster/job/socket.h"
#include "history/processes.h"
#include "support/finding.h"
#include "support/interrupt.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

constexpr std::chrono::milliseconds pause_between_looks(100);

/// `STOP` in cluster/job/python/link.py. The Cerebras client and Slurm have taken the usual ones.
int stop_signal() { return SIGRTMAX - 5; }

/// Only what a signal handler may call can be called between `fork` and `exec`.
[[noreturn]] void leave_an_orphan(char* const* words, int input, int output) {
  const pid_t orphan = ::fork();
  if (orphan == 0) {
    ::setsid();
    ::dup2(input, STDIN_FILENO);
    ::dup2(output, STDOUT_FILENO);
    std::signal(SIGTERM, SIG_DFL);
    ::execv(*words, words);
  }
  ::_exit(orphan > 0 ? 0 : errno);
}

}  // namespace

std::string start_beside_job(const std::vector<std::string>& options, const std::string& program,
                             cluster::ServingOrder order) {
  const cluster::Listener listener = cluster::listen_for_job();
  const File nowhere = File::open("/dev/null", O_WRONLY);
  order.has_socket = true;
  Command command{fs::read_symlink("/proc/self/exe"), "pre-step"};
  append(command, options);
  append(command, Command{"--", program, order.serialise()});
  const std::vector<char*> words = words_for_exec(command);
  const pid_t child = ::fork();
  if (child == 0) {
    leave_an_orphan(words.data(), listener.socket.descriptor(), nowhere.descriptor());
  }
  int status = 0;
  if (child < 0 || (::waitpid(child, &status, 0) == child && status != 0)) {
    throw Error::system("run", command.front(), child < 0 ? errno : WEXITSTATUS(status));
  }
  return listener.name;
}

void end_with_job(pid_t job) {
  // The oldest is undone last. It ends the programs that the rehearsal's programs have started.
  undo_on_interrupt("the pre-step's session", [] {}, [] { ::kill(-::getpid(), SIGKILL); });
  std::thread([identity = history::identify_process(job)] {
    while (!identity.start.empty() && history::liveness_of(identity) == history::Liveness::running) {
      std::this_thread::sleep_for(pause_between_looks);
    }
    ::kill(::getpid(), SIGTERM);
  }).detach();
}

void stop_job(pid_t job) {
  std::thread([job] {
    while (!history::catches_signal(job, stop_signal())) {  // Its Python may still be starting.
      std::this_thread::sleep_for(pause_between_looks);
    }
    ::kill(job, stop_signal());
  }).detach();
}

}  // namespace cswbuild::cli
