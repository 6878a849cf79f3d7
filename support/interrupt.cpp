#include "support/interrupt.h"

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <list>
#include <mutex>
#include <string_view>
#include <system_error>
#include <thread>

#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

struct Interrupts {
  std::mutex mutex;
  std::list<std::pair<std::string, std::function<void()>>> undos;  ///< The newest first.
  std::atomic<int> registered = 0;
  std::atomic<int> signal = 0;
  sem_t arrived{};
  bool on_terminal = false;
};

/// Never destroyed, since a signal can come while the program exits.
Interrupts& interrupts() {
  static auto* const state = new Interrupts;
  return *state;
}

void die_by_interrupt(int signal) {
  constexpr std::string_view clear_line = "\r\x1b[K";
  if (interrupts().on_terminal) {
    [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, clear_line.data(), clear_line.size());
  }
  ::raise(signal);
}

void note_interrupt(int signal) {
  interrupts().signal = signal;
  if (interrupts().registered == 0) {
    die_by_interrupt(signal);
  } else {
    ::sem_post(&interrupts().arrived);
  }
}

void await_interrupt() {
  Interrupts& state = interrupts();
  while (::sem_wait(&state.arrived) != 0) {
  }
  const std::scoped_lock lock(state.mutex);
  for (const auto& [name, undo] : state.undos) {
    undo();
  }
  die_by_interrupt(state.signal);
}

void halt_if_interrupted() {
  while (interrupts().signal != 0) {
    ::pause();
  }
}

}  // namespace

void handle_interrupts() {
  interrupts().on_terminal = ::isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb";
  ::sem_init(&interrupts().arrived, 0, 0);
  try {
    std::thread(await_interrupt).detach();
  } catch (const std::system_error&) {
    return;  // Under a low `ulimit -u`, the next run clears up.
  }
  struct sigaction action{};
  action.sa_handler = note_interrupt;
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    if (::sigaction(signal, nullptr, &before) == 0 && before.sa_handler != SIG_IGN) {
      ::sigaction(signal, &action, nullptr);
    }
  }
}

void undo_on_interrupt(const std::string& name, const std::function<void()>& make, std::function<void()> undo) {
  Interrupts& state = interrupts();
  ++state.registered;
  halt_if_interrupted();
  try {
    const std::scoped_lock lock(state.mutex);
    make();
    state.undos.emplace_front(name, std::move(undo));
  } catch (...) {
    --state.registered;
    halt_if_interrupted();
    throw;
  }
}

void keep_on_interrupt(const std::string& name) {
  Interrupts& state = interrupts();
  {
    const std::scoped_lock lock(state.mutex);
    state.registered -= static_cast<int>(state.undos.remove_if([&](const auto& entry) { return entry.first == name; }));
  }
  halt_if_interrupted();
}

}  // namespace cswbuild::inline support
